// The kernels that MKL generates for one size of product. They take the "jitter" that made them,
// but need not, so each gets a stub that knows its sizes.
#include "interpose/backend/handles.h"
#include "interpose/backend/kernels.h"
#include "interpose/backends/mkl/mkl.h"

#define MKL_JIT_ERROR 2
#define CBLAS_NO_TRANS 111
#define MOST_CREATE_WORDS 14

static const struct blind_spot unseen = {"A kernel that MKL has generated",
                                         "Import flopspy before it is made."};

static struct handle_table jitters = {.value_size = sizeof(struct kernel_shape)};

// In C: the jitter's place, a layout, two transposes, m, n and k. Fortran has no layout.
static struct kernel_shape shape_asked(const struct call_frame *frame, char type, bool is_fortran) {
    int32_t values[5];
    for (size_t i = 0; i < 5; i++) {
        uintptr_t word = frame_word(frame, i + 2 - is_fortran);
        values[i] = !is_fortran ? (int32_t)word - (i < 2 ? CBLAS_NO_TRANS : 0)
                    : i >= 2    ? *(const int32_t *)word
                                : ((*(const char *)word | 0x20) == 't') +
                                   2 * ((*(const char *)word | 0x20) == 'c');
    }
    struct kernel_shape shape = kernel_shape_of(type, values[2], values[3], values[4]);
    shape.transpose_a = (uint32_t)values[0] % 3;
    shape.transpose_b = (uint32_t)values[1] % 3;
    return shape;
}

static void *on_create(struct binding *binding, struct call_frame *frame) {
    arch_call(binding->real, frame, binding->hook.words);
    void *const *jitter = frame_pointer(frame, 0);
    if ((int)frame->result[0] == MKL_JIT_ERROR || !jitter)
        return NULL;
    KEEP_ERRNO();
    HOLD_BRIEF_LOCK();
    struct kernel_shape *shape = handle_add(&jitters, *jitter);
    if (shape)
        *shape = shape_asked(frame, (char)binding->hook.state[0], binding->hook.state[1]);
    return NULL;
}

static void *on_destroy(struct binding *binding, struct call_frame *frame) {
    HOLD_BRIEF_LOCK();
    handle_remove(&jitters, frame_pointer(frame, 0));
    return binding->real;
}

static struct kernel_shape shape_of(const void *jitter) {
    HOLD_BRIEF_LOCK();
    const struct kernel_shape *shape = handle_find(&jitters, jitter);
    return shape ? *shape : (struct kernel_shape){0};
}

static void *on_get_kernel(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    call_run_uncounted(binding, frame);
    KEEP_ERRNO();
    frame->result[0] = (uintptr_t)kernel_wrap(binding->object, (void *)frame->result[0],
                                              shape_of(frame_pointer(frame, 0)), &unseen);
    return NULL;
}

// Returns the letter of the type, if the name is `before`, such a letter, and `after`.
static char type_between(const char *name, const char *before, const char *after) {
    size_t length = strlen(before);
    return starts_with(name, before) && name[length] && strchr("sdcz", name[length]) &&
                   is_alias_of(name + length + 1, after)
               ? name[length]
               : '\0';
}

bool jit_claim(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    if (name[2] != 'l' || name[3] != '_' || (name[4] != 'j' && name[4] != 'c'))
        return false;
    char in_fortran = type_between(name, "mkl_jit_create_", "gemm");
    char type = in_fortran ?: type_between(name, "mkl_cblas_jit_create_", "gemm");
    if (type)
        *hook = (struct hook){.handle = on_create,
                              .words = MOST_CREATE_WORDS,
                              .is_math = true,
                              .state = {(uint8_t)type, in_fortran != 0}};
    else if (type_between(name, "mkl_jit_get_", "gemm_ptr"))
        *hook = (struct hook){.handle = on_get_kernel, .words = 1, .is_math = true};
    else if (is_alias_of(name, "mkl_jit_destroy"))
        *hook = (struct hook){.handle = on_destroy, .words = 1, .needs_detour = true};
    else
        return false;
    return true;
}
