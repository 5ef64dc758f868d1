#include "interpose/backend/kernels.h"

#include "interpose/backend/wrappers.h"

#define LARGEST_SIZE ((1 << 19) - 1)
// So that libraries which are loaded later still find stubs.
#define MOST_KERNELS (STUB_COUNT / 3)

union kernel_word {
    struct kernel_shape shape;
    const void *data;
};

struct kernel_shape kernel_shape_of(char type, int32_t m, int32_t n, int32_t k) {
    static const char types[] = "sdcz";
    if ((uint32_t)(m | n | k) > LARGEST_SIZE)
        return (struct kernel_shape){0};
    return (struct kernel_shape){.m = (uint32_t)m & LARGEST_SIZE,
                                 .n = (uint32_t)n & LARGEST_SIZE,
                                 .k = (uint32_t)k & LARGEST_SIZE,
                                 .type = (strchr(types, type) - types) & 3,
                                 .is_known = true};
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    (void)frame;
    struct kernel_shape shape = (union kernel_word){.data = binding->hook.data}.shape;
    char name[] = "?gemm";
    name[0] = "sdcz"[shape.type];
    const struct routine *routine = routine_find(name, strlen(name));
    int64_t sizes[] = {shape.m, shape.n, shape.k,
                       shape_transposes("NTC"[shape.transpose_a], "NTC"[shape.transpose_b])};
    memcpy(operation->sizes, sizes, sizeof sizes);
    operation->size_count = sizeof sizes / sizeof *sizes;
    operation->routine = routine->name;
    operation->type = data_types[routine->type].name;
    operation->shape = routine_formula(routine)->shape;
    operation->flops =
        formula_price(routine_formula(routine), data_types[routine->type].is_complex, sizes);
    // One line may call many kernels, through a pointer.
    operation->quick_key[0] = (int64_t)binding;
    operation->quick_key_size = 1;
    return ANSWER_COUNT;
}

static void *on_kernel(struct binding *binding, struct call_frame *frame) {
    return backend_handle_often(binding, frame, describe, FAILS_BY_HANDLER);
}

void *kernel_wrap(struct object *library, void *kernel, struct kernel_shape shape,
                  const struct blind_spot *spot) {
    static _Atomic unsigned count;
    if (!kernel || binding_of_stub(kernel) || !run.chain.depth)
        return kernel;
    // A program may ask for its kernel at each call. A freed kernel's address may be another's now.
    const void *data = (union kernel_word){shape}.data;
    struct binding *binding = binding_with_data(kernel, data);
    if (!binding && shape.is_known && count < MOST_KERNELS) {
        count++;
        for (int i = 0; i < run.chain.depth; i++)
            run.chain.ledgers[i]->has_generated_kernels = true;
        binding = binding_create(
            library, kernel,
            &(struct hook){.handle = on_kernel, .data = data, .words = WRAPPER_WORDS});
        if (binding && !debug_is_on)
            __atomic_store_n(&binding->entry, wrapper_by_binding, __ATOMIC_RELEASE);
    }
    if (!binding)
        blind_spot_warn_for_good(spot);
    return binding ? (void *)binding_stub(binding) : kernel;
}
