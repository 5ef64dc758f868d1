// LIBXSMM 1, which generates a kernel for each size of small matrix product.
//
// Only libxsmm_smmdispatch and libxsmm_dmmdispatch hand out stubs. The library calls its other
// dispatchers itself, and then reads what lies before the kernel, so those are only warned of.
#include "interpose/backend/claims.h"
#include "interpose/backend/kernels.h"

#define DISPATCH_WORDS 10
#define FLAGS_WORD 8
#define BATCH_REDUCE_FLAGS (256 | 512 | 1024)

static const struct blind_spot unseen = {
    "A kernel of LIBXSMM",
    "Only those of libxsmm_smmdispatch and libxsmm_dmmdispatch are counted."};

static void *on_dispatch(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    struct kernel_shape shape = kernel_shape_of(
        entry_point_of(binding)->name[strlen("libxsmm_")], (int32_t)frame_word(frame, 0),
        (int32_t)frame_word(frame, 1), (int32_t)frame_word(frame, 2));
    // Such a kernel is told at each call how many products to add up.
    const int *flags = frame_pointer(frame, FLAGS_WORD);
    if (flags && *flags & BATCH_REDUCE_FLAGS)
        shape = (struct kernel_shape){0};
    call_run_uncounted(binding, frame);
    KEEP_ERRNO();
    frame->result[0] =
        (uintptr_t)kernel_wrap(binding->object, (void *)frame->result[0], shape, &unseen);
    return NULL;
}

// The library must get its own kernel back. A detour's caller may rely on the frame.
static void *on_kernel_given(struct binding *binding, struct call_frame *frame) {
    const struct binding *kernel = binding_of_stub(frame_pointer(frame, 0));
    if (!kernel)
        return binding->real;
    frame->registers[0] = (uintptr_t)kernel->real;
    arch_call(binding->real, frame, binding->hook.words);
    frame->registers[0] = (uintptr_t)binding_stub(kernel);
    return NULL;
}

static void *on_other_dispatch(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    if (!is_unheeded(binding))
        blind_spot_warn_for_good(&unseen);
    return binding->real;
}

static const struct entry_point entry_points[] = {
    {"libxsmm_smmdispatch", DISPATCH_WORDS, .handle = on_dispatch},
    {"libxsmm_dmmdispatch", DISPATCH_WORDS, .handle = on_dispatch},
    {"libxsmm_get_kernel_info", 2, .handle = on_kernel_given},
    {"libxsmm_get_mmkernel_info", 2, .handle = on_kernel_given},
    {"libxsmm_release_kernel", 1, .handle = on_kernel_given},
    {0},
};

// Of the other ways to get a kernel for a product, in LIBXSMM 1 and 2.
static const char *const others[] = {"mmdispatch",     "dispatch_gemm", "dispatch_brgemm",
                                     "create_packed_", "create_spgemm", "create_pgemm",
                                     "create_xcs",     "csr_reg"};

// The most words of any of them, which a detour has to pass on.
#define MOST_WORDS 24

static bool claim(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    if (name[1] != 'i' || !starts_with(name, "libxsmm_") || strchr(name, '.'))
        return false;
    if (entry_point_claim(entry_points, name, hook)) {
        hook->is_math = true;
        return true;
    }
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        if (strstr(name, others[i])) {
            *hook = (struct hook){
                .handle = on_other_dispatch, .words = MOST_WORDS, .needs_detour = true};
            return true;
        }
    }
    return false;
}

const struct backend xsmm_backend = {
    .name = "LIBXSMM", .is_incidental = true, .initials = "l", .claim = claim};
