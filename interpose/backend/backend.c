#include "interpose/backend/backend.h"

#include <stdio.h>

#include "base/hash.h"
#include "interpose/backend/plans.h"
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

void debug_forget_answer(void) {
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

void allow_hot_path(struct operation *operation) {
    uint64_t sizes = 0;
    for (int i = 0; i < operation->size_count; i++)
        sizes = hash_word(sizes, (uint64_t)operation->sizes[i]);
    uint64_t names = hash_word((uintptr_t)operation->routine, (uintptr_t)operation->type);
    operation->quick_key[0] = (int64_t)sizes;
    operation->quick_key[1] = (int64_t)hash_word(names, (uintptr_t)operation->shape);
    operation->quick_key[2] = (int64_t)operation->flops;
    operation->quick_key_size = 3;
}

void *backend_handle_often(struct binding *binding, struct call_frame *frame, describer *describe,
                           enum failure failure) {
    if (is_unheeded(binding))
        return binding->real;
    struct call call;
    const struct operation *operation = &call.operation;
    call_init(&call, binding);
    call.operation.failure = failure;
    framework_describe_caller(&call.operation, frame->caller);
    enum answer answer = describe(binding, frame, &call.operation);
    return answer == ANSWER_COUNT && operation->quick_key_size && !operation->direction &&
                   call_repeat(binding, frame, operation->quick_key, operation->quick_key_size,
                               operation->quick_transposes, failure)
               ? NULL
               : backend_act(answer, &call, frame);
}

static void *on_entry_point(struct binding *binding, struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    return backend_handle_often(binding, frame, entry->describe, entry->failure);
}

struct hook entry_point_hook(const struct entry_point *entry) {
    static handler *const handlers[] = {
        [PLAN_NONE] = on_entry_point,  [PLAN_MAKE] = plan_make, [PLAN_FILL_IN] = plan_make,
        [PLAN_PREPARE] = plan_prepare, [PLAN_RUN] = plan_run,   [PLAN_FORGET] = plan_forget};
    return (struct hook){.handle = entry->handle ?: handlers[entry->plan],
                         .data = entry,
                         .words = entry->words,
                         .is_math = entry->describe || entry->plan == PLAN_RUN,
                         .needs_detour = entry->plan == PLAN_FORGET || entry->plan == PLAN_PREPARE};
}

bool entry_point_claim(const struct entry_point *table, const char *name, struct hook *hook) {
    for (const struct entry_point *entry = table; entry->name; entry++) {
        if (entry->name[0] == name[0] && entry->name[1] == name[1] &&
            strcmp(entry->name, name) == 0) {
            *hook = entry_point_hook(entry);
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
        bool is_in_table =
            backend->entry_points && entry_point_claim(backend->entry_points, name, hook);
        if (!is_in_table && !(backend->claim && backend->claim(object, name, hook)))
            continue;
        if (backend->is_incidental)
            object->incidental_name = backend->name;
        else if (is_in_table)
            object->library_name = object->library_name ?: backend->name;
        object->is_listed |= hook->is_math && !backend->is_incidental;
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
