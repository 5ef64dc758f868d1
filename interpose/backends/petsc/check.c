#include "interpose/backends/petsc/check.h"

// PETSc also counts element-wise work, so a little is always missed.
#define MISSED_PART 5

static _Atomic uint64_t by_petsc, by_flopspy;
static __thread bool is_inside;

static const double *own_count(const struct object *library) {
    static const double *_Atomic known;
    const double *count = known;
    if (!object_contains(library, (uintptr_t)count))
        known = count = object_variable(library, "petsc_TotalFlops");
    return count;
}

// Returns false if it is inside another such call, and has not been made.
static bool measure(const struct binding *binding, struct call_frame *frame) {
    if (is_inside || is_unheeded(binding))
        return false;
    const double *count = own_count(binding->object);
    double before = count ? *count : 0;
    uint64_t counted = flops_so_far();
    is_inside = true;
    arch_call(binding->real, frame, binding->hook.words);
    is_inside = false;
    if (count && *count > before) {
        by_petsc += (uint64_t)(*count - before);
        by_flopspy += flops_so_far() - counted;
    }
    return true;
}

void note_unlogged_work(uint64_t flops) {
    by_petsc += flops;
}

void *on_composite(struct binding *binding, struct call_frame *frame) {
    return measure(binding, frame) ? NULL : binding->real;
}

void *on_composite_then_judge(struct binding *binding, struct call_frame *frame) {
    static const struct blind_spot missed = {
        "Over a fifth of PETSc's work, such as a factorisation or a product of sparse matrices,",
        "Its option -log_view has its own count."};
    if (!measure(binding, frame))
        return binding->real;
    KEEP_ERRNO();
    if (by_flopspy < by_petsc - by_petsc / MISSED_PART)
        blind_spot_warn(&missed);
    return NULL;
}
