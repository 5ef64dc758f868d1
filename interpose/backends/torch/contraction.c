#include "interpose/backends/torch/contraction.h"

#include "interpose/backend/backend.h"
#include "interpose/backend/layers.h"
#include "interpose/backends/torch/device.h"
#include "interpose/backends/torch/runtime.h"

#define MULTIPLY "18structured_mul_out4implERKNS_6TensorES4_S4_"

// From <unwind.h>.
#define CONTINUE_UNWINDING 8

static struct binding *_Atomic multiplication;

// Of the contraction that this thread is in, until it has done its work.
static __thread const char *pending_routine;
static __thread uint64_t calls_before;

// It is a method that takes two factors and the result.
static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    (void)binding;
    const char *routine = pending_routine;
    struct tensor result;
    pending_routine = NULL;
    if (calls_so_far() != calls_before || !tensor_read(frame_pointer(frame, 3), &result) ||
        !device_computes(result.device) || !result.elements)
        return ANSWER_PASS_ON;
    int64_t m = size_from_end(&result, 2), n = size_from_end(&result, 1);
    describe_product(operation, routine,
                     strcmp(routine, "outer") == 0
                         ? (struct product){result.elements / m / n, m, n, 1}
                         : (struct product){1, 1, 1, result.elements});
    operation->flops = flops_multiply(operation->flops, result.is_complex ? 4 : 1);
    operation->type = result.type;
    device_place(operation, result.device);
    return ANSWER_COUNT;
}

static void *on_multiply(struct binding *binding, struct call_frame *frame) {
    return pending_routine ? backend_handle(binding, frame, describe, FAILS_BY_EXCEPTION)
                           : binding->real;
}

bool contraction_claim(const char *name, struct hook *hook) {
    if (name[0] != '1' || strcmp(name, MULTIPLY) != 0)
        return false;
    *hook = (struct hook){.handle = on_multiply, .words = 4};
    return true;
}

void contraction_note_loaded(void) {
    multiplication = binding_of_function(TORCH_FUNCTION("_ZN2at6native" MULTIPLY));
    if (multiplication)
        binding_stand_down(multiplication);
}

bool contraction_take(void) {
    bool was_pending = pending_routine;
    pending_routine = NULL;
    return was_pending;
}

// Only the assembler refers to it.
__attribute__((used)) static int end_contraction_on_unwind(void) {
    pending_routine = NULL;
    return CONTINUE_UNWINDING;
}

void *contraction_run(struct binding *binding, struct call_frame *frame, const char *routine) {
    ARCH_SET_PERSONALITY(end_contraction_on_unwind);
    if (is_unheeded(binding) || !multiplication)
        return binding->real;
    binding_resume(multiplication, on_multiply);
    pending_routine = routine;
    calls_before = calls_so_far();
    arch_call(binding->real, frame, binding->hook.words);
    pending_routine = NULL;
    return NULL;
}
