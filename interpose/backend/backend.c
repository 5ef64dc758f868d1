#include "interpose/backend/backend.h"

#include <stdio.h>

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

static enum answer describe_by_plan(const struct binding *binding, const struct call_frame *frame,
                                    struct operation *operation) {
    static const struct blind_spot unknown = {
        "A plan that flopspy did not see being made, or cannot price,", LOWER_BOUND};
    const void *plan = frame_pointer(frame, (size_t)entry_point_of(binding)->plan_word);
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
    void *result = (void *)frame->result[0];
    void *const *made = entry->plan_word == PLAN_IS_RESULT
                            ? &result
                            : frame_pointer(frame, (size_t)entry->plan_word);
    const void *plan = made ? *made : NULL;
    operation.flops = answer == ANSWER_COUNT ? operation.flops : 0;
    if (plan && answer != ANSWER_PASS_ON)
        plan_remember(plan, &operation);
    else
        plan_forget(plan);
    return NULL;
}

static void *on_forget_plan(struct binding *binding, struct call_frame *frame) {
    plan_forget(frame_pointer(frame, (size_t)entry_point_of(binding)->plan_word));
    return binding->real;
}

bool entry_point_claim(const struct entry_point *table, const char *name, struct hook *hook) {
    static handler *const handlers[] = {[PLAN_NONE] = on_entry_point,
                                        [PLAN_MAKE] = on_make_plan,
                                        [PLAN_RUN] = on_run_plan,
                                        [PLAN_FORGET] = on_forget_plan};
    for (const struct entry_point *entry = table; entry->name; entry++) {
        if (entry->name[0] == name[0] && strcmp(entry->name, name) == 0) {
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

bool backends_claim(struct object *object, const char *name, struct hook *hook) {
    bool is_cpp = name[0] == '_' && name[1] == 'Z';
    FOR_EACH_BACKEND(backend) {
        if (is_cpp && !backend->claims_cpp)
            continue;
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
