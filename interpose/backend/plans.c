#include "interpose/backend/plans.h"

#include "interpose/backend/handles.h"
#include "interpose/backend/wrappers.h"
#include "interpose/charge/account.h"
#include "interpose/charge/cpu_time.h"
#include "interpose/charge/marks.h"

// To take a plan off the hot path, every thread's table must be searched. So one that is thrown
// away after a few runs never gets there.
#define RUNS_BEFORE_HOT_PATH 16

static struct handle_table plans = {.value_size = sizeof(struct operation)};
static struct handle_table runs = {.value_size = sizeof(unsigned)};

// What this thread has spent on making plans since it last ran one.
static __thread uint64_t planning_nanoseconds;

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

static bool has_run_often(const void *plan) {
    HOLD_BRIEF_LOCK();
    unsigned *count = handle_add(&runs, plan);
    if (count && *count < RUNS_BEFORE_HOT_PATH)
        ++*count;
    return count && *count == RUNS_BEFORE_HOT_PATH;
}

static void forget(const void *plan) {
    HOLD_BRIEF_LOCK();
    const unsigned *count = handle_find(&runs, plan);
    if (count && *count == RUNS_BEFORE_HOT_PATH)
        accounts_forget_key((int64_t)plan);
    handle_remove(&runs, plan);
    handle_remove(&plans, plan);
}

// Two libraries may hand out the same number, so its key holds the library too. It is no address.
static const void *plan_key(const struct binding *binding, uintptr_t handle) {
    uintptr_t library = (uintptr_t)binding->object << 32 | (uintptr_t)1 << 63;
    return (void *)(entry_point_of(binding)->plan_is_int ? library | (uint32_t)handle : handle);
}

static const void *plan_at(const struct binding *binding, const void *place) {
    return !place                                 ? NULL
           : entry_point_of(binding)->plan_is_int ? plan_key(binding, *(const uint32_t *)place)
                                                  : *(void *const *)place;
}

const void *plan_given(const struct binding *binding, const struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    uintptr_t word = frame_word(frame, (size_t)entry->plan_word);
    return entry->plan_is_by_reference ? plan_at(binding, (void *)word) : plan_key(binding, word);
}

static const void *plan_made(const struct binding *binding, const struct call_frame *frame) {
    int8_t word = entry_point_of(binding)->plan_word;
    return word == PLAN_IS_RESULT ? plan_key(binding, frame->result[0])
                                  : plan_at(binding, frame_pointer(frame, (size_t)word));
}

enum answer describe_by_plan(const struct binding *binding, const struct call_frame *frame,
                             struct operation *operation) {
    static const struct blind_spot unknown = {
        "A plan that flopspy did not see being made, or cannot price,", LOWER_BOUND};
    return plan_recall(plan_given(binding, frame), operation) ? ANSWER_COUNT
                                                              : cannot_price(&unknown);
}

// A wrapper neither reads a status nor writes to the debug log.
static void use_wrapper_if_fit(struct binding *binding) {
    const struct entry_point *entry = entry_point_of(binding);
    void (*wrapper)(void) = entry->plan_is_by_reference ? wrapper_by_reference : wrapper_by_value;
    if (binding->entry == arch_enter && entry->plan_word == 0 && entry->words <= WRAPPER_WORDS &&
        !entry->plan_is_int && entry->failure != FAILS_BY_STATUS && !debug_is_on)
        __atomic_store_n(&binding->entry, wrapper, __ATOMIC_RELEASE);
}

static enum answer describe_run(const struct binding *binding, const struct call_frame *frame,
                                struct operation *operation) {
    const void *plan = plan_given(binding, frame);
    if (!plan)
        return ANSWER_PASS_ON;
    enum answer answer =
        (entry_point_of(binding)->describe ?: describe_by_plan)(binding, frame, operation);
    operation->planning_nanoseconds = planning_nanoseconds;
    planning_nanoseconds = 0;
    // Where functions need detours, the one that destroys plans may not have got its own.
    if (answer == ANSWER_COUNT && operation->flops < BIG_CALL_FLOPS && !operation->is_on_gpu &&
        binding->symbol && has_run_often(plan)) {
        operation->quick_key[0] = (int64_t)plan;
        operation->quick_key_size = 1;
        use_wrapper_if_fit((struct binding *)binding);
    }
    return answer;
}

void *plan_run(struct binding *binding, struct call_frame *frame) {
    enum failure failure = entry_point_of(binding)->failure;
    int64_t key = (int64_t)plan_given(binding, frame);
    return !framework_direction(frame->caller) &&
                   call_repeat(binding, frame, &key, 1, NULL, failure)
               ? NULL
               : backend_handle(binding, frame, describe_run, failure);
}

// A planner may try transforms out, which is no work, and which the sampler must not take for any.
// A plan may be made inside a counted call, and run outside it.
static void run_planner(const struct binding *binding, struct call_frame *frame) {
    if (thread.nesting.running || thread.nesting.enclosing) {
        arch_call(binding->real, frame, binding->hook.words);
        return;
    }
    uint64_t start = clock_now();
    if (run.is_sampled)
        marks_enter(start);
    call_run_uncounted(binding, frame);
    if (run.is_sampled)
        marks_leave();
    planning_nanoseconds += clock_since(start);
}

void *plan_make(struct binding *binding, struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    struct operation operation;
    operation_init(&operation);
    enum answer answer = entry->describe(binding, frame, &operation);
    debug_forget_answer();
    run_planner(binding, frame);
    if (call_has_failed(entry->failure, frame))
        return NULL;
    const void *plan = (entry->plan == PLAN_MAKE ? plan_made : plan_given)(binding, frame);
    operation.flops = answer == ANSWER_COUNT ? operation.flops : 0;
    forget(plan);
    if (plan && answer != ANSWER_PASS_ON)
        plan_remember(plan, &operation);
    return NULL;
}

void *plan_prepare(struct binding *binding, struct call_frame *frame) {
    if (entry_point_of(binding)->plan_word != PLAN_IS_RESULT)
        forget(plan_given(binding, frame));
    run_planner(binding, frame);
    return NULL;
}

void *plan_forget(struct binding *binding, struct call_frame *frame) {
    forget(plan_given(binding, frame));
    return binding->real;
}
