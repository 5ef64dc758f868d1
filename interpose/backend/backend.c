#include "interpose/backend/backend.h"

#include <stdio.h>

#include "interpose/backend/handles.h"
#include "interpose/join/join.h"

const struct framework *_Atomic framework;

// For the debug log: what the describer that has just answered had no price for.
static __thread const struct blind_spot *unpriced;

static void debug_answer(enum answer answer, const struct call *call) {
    const struct operation *operation = &call->operation;
    bool is_bound = operation->accuracy == ACCURACY_LOWER_BOUND;
    if (answer == ANSWER_PASS_ON && unpriced)
        debug_call(call->binding, "cannot be priced. ", unpriced->remedy);
    else if (answer == ANSWER_PASS_ON)
        debug_call(call->binding, "is passed on: ", "only the calls that it makes count.");
    else if (answer == ANSWER_NO_WORK || (!operation->flops && !is_bound))
        debug_call(
            call->binding, "is not counted: ",
            "it was no work, such as a size of zero or less, a query or a library's self-test.");
    else
        debug_call(call->binding, "is counted",
                   operation->flops ? "." : " by the calls that it makes, as it has no formula.");
    unpriced = NULL;
}

enum answer cannot_price(const struct blind_spot *spot) {
    unpriced = spot;
    blind_spot_warn(spot);
    return ANSWER_PASS_ON;
}

static void run_on_gpu(struct call *call, struct call_frame *frame) {
    FOR_EACH_BACKEND(backend) {
        if (backend->run_on_gpu) {
            backend->run_on_gpu(call, frame);
            return;
        }
    }
    call_run(call, frame);
}

void *backend_act(enum answer answer, struct call *call, struct call_frame *frame) {
    struct operation *operation = &call->operation;
    IF_DEBUGGING(debug_answer(answer, call));
    if (answer == ANSWER_PASS_ON)
        return call->binding->real;
    operation->bulk = operation->bulk ?: operation->flops;
    if (answer == ANSWER_NO_WORK ||
        (!operation->flops && operation->accuracy != ACCURACY_LOWER_BOUND))
        call_run_uncounted(call->binding, frame);
    else if (operation->is_on_gpu)
        run_on_gpu(call, frame);
    else
        call_run(call, frame);
    return NULL;
}

static void *on_entry_point(struct binding *binding, struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    return backend_handle(binding, frame, entry->describe, entry->failure);
}

static struct handle_table plans = {.value_size = sizeof(struct operation)};

void plan_remember(const void *plan, const struct operation *operation) {
    HOLD_BRIEF_LOCK();
    struct operation *kept = handle_add(&plans, plan);
    if (kept)
        *kept = *operation;
}

bool plan_recall(const void *plan, struct operation *operation) {
    HOLD_BRIEF_LOCK();
    const struct operation *kept = handle_find(&plans, plan);
    if (kept) {
        struct operation call = *operation;
        *operation = *kept;
        // PyTorch runs a transposed convolution forward as another's gradient.
        operation->direction = call.direction ?: kept->direction;
        operation->is_operator = call.is_operator;
        operation->failure = call.failure;
    }
    return kept;
}

static void plan_forget(const void *plan) {
    HOLD_BRIEF_LOCK();
    handle_remove(&plans, plan);
}

// Two libraries may hand out the same number, so its key holds the library too. It is no address.
static const void *plan_key(const struct binding *binding, uintptr_t handle) {
    uintptr_t library = (uintptr_t)binding->object << 32 | (uintptr_t)1 << 63;
    return (void *)(entry_point_of(binding)->plan_is_int ? library | (uint32_t)handle : handle);
}

static const void *plan_given(const struct binding *binding, const struct call_frame *frame) {
    return plan_key(binding, frame_word(frame, (size_t)entry_point_of(binding)->plan_word));
}

static const void *plan_made(const struct binding *binding, const struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    if (entry->plan_word == PLAN_IS_RESULT)
        return plan_key(binding, frame->result[0]);
    const void *made = frame_pointer(frame, (size_t)entry->plan_word);
    return !made                ? NULL
           : entry->plan_is_int ? plan_key(binding, *(const uint32_t *)made)
                                : *(void *const *)made;
}

static enum answer describe_by_plan(const struct binding *binding, const struct call_frame *frame,
                                    struct operation *operation) {
    static const struct blind_spot unknown = {
        "A plan that flopspy did not see being made, or cannot price,", LOWER_BOUND};
    const void *plan = plan_given(binding, frame);
    return !plan                          ? ANSWER_PASS_ON
           : plan_recall(plan, operation) ? ANSWER_COUNT
                                          : cannot_price(&unknown);
}

static void *on_run_plan(struct binding *binding, struct call_frame *frame) {
    return backend_handle(binding, frame, describe_by_plan, entry_point_of(binding)->failure);
}

// A plan may be made inside a counted call, and run outside it.
static void *on_make_plan(struct binding *binding, struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    struct operation operation;
    operation_init(&operation);
    enum answer answer = entry->describe(binding, frame, &operation);
    unpriced = NULL;
    if (thread.nesting.running)
        arch_call(binding->real, frame, entry->words);
    else
        call_run_uncounted(binding, frame);
    if (entry->failure == FAILS_BY_STATUS && (int)frame->result[0])
        return NULL;
    const void *plan = (entry->plan == PLAN_MAKE ? plan_made : plan_given)(binding, frame);
    operation.flops = answer == ANSWER_COUNT ? operation.flops : 0;
    if (plan && answer != ANSWER_PASS_ON)
        plan_remember(plan, &operation);
    else
        plan_forget(plan);
    return NULL;
}

static void *on_forget_plan(struct binding *binding, struct call_frame *frame) {
    plan_forget(plan_given(binding, frame));
    return binding->real;
}

bool entry_point_claim(const struct entry_point *table, const char *name, struct hook *hook) {
    static handler *const handlers[] = {[PLAN_NONE] = on_entry_point,
                                        [PLAN_MAKE] = on_make_plan,
                                        [PLAN_FILL_IN] = on_make_plan,
                                        [PLAN_RUN] = on_run_plan,
                                        [PLAN_FORGET] = on_forget_plan};
    for (const struct entry_point *entry = table; entry->name; entry++) {
        if (entry->name[0] == name[0] && entry->name[1] == name[1] &&
            strcmp(entry->name, name) == 0) {
            *hook = (struct hook){.handle = entry->handle ?: handlers[entry->plan],
                                  .data = entry,
                                  .words = entry->words,
                                  .is_math = entry->describe || entry->plan == PLAN_RUN,
                                  .needs_detour = entry->plan == PLAN_FORGET};
            return true;
        }
    }
    return false;
}

// For each first letter, a bit for each back end that may want such a name. Mangled names go by 0.
static uint64_t takers[UCHAR_MAX + 1];

void backends_prepare(void) {
    for (int i = 0; backends[i]; i++)
        for (int letter = 0; letter <= UCHAR_MAX; letter++)
            if (letter ? !backends[i]->initials || strchr(backends[i]->initials, letter)
                       : backends[i]->claims_cpp)
                takers[letter] |= (uint64_t)1 << i;
}

bool backends_claim(struct object *object, const char *name, struct hook *hook) {
    unsigned char letter = name[0] == '_' && name[1] == 'Z' ? 0 : name[0];
    for (uint64_t left = takers[letter]; left; left &= left - 1) {
        const struct backend *backend = backends[__builtin_ctzll(left)];
        if (backend->entry_points && entry_point_claim(backend->entry_points, name, hook)) {
            object->library_name = object->library_name ?: backend->name;
            return true;
        }
        if (backend->claim && backend->claim(object, name, hook))
            return true;
    }
    return false;
}

void refuse_if_budgeted(const struct object *object, const char *cause) {
    if (!run.starting_up || !run_has_budget())
        return;
    static char message[PATH_MAX + 300];
    snprintf(message, sizeof message,
             "calls to %s cannot be caught: %s. The budget cannot be enforced, so the program is "
             "not started. Link its BLAS dynamically, or run it without a budget.",
             object->path, cause);
    run_refuse_to_start(message);
}
