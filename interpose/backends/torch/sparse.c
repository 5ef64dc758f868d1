// The formulas of kernels.tbl for sparse tensors.
#include "interpose/backends/torch/kernels.h"
#include "interpose/backends/torch/runtime.h"

#define OPERATOR(name) TORCH_FUNCTION("_ZN2at4_ops" name "4callERKNS_6TensorE")

static bool is_sparse(const struct tensor *tensor) {
    return tensor_kind(tensor) == TENSOR_COORDINATES || tensor_kind(tensor) == TENSOR_COMPRESSED;
}

// With those of all its blocks and its whole batch. Negative if they cannot be had.
static int64_t entries_of(const struct tensor *tensor) {
    struct tensor values;
    if (!runtime_ask(tensor_kind(tensor) == TENSOR_COORDINATES ? OPERATOR("7_values")
                                                               : OPERATOR("6values"),
                     tensor, &values))
        return -1;
    runtime_release(values.impl);
    return values.elements;
}

// The work of two sparse factors depends on where their entries lie.
const struct blind_spot *kernel_sparse(const struct kernel_operands *o,
                                       struct operation *operation) {
    const struct tensor *a = &o->base.a, *b = &o->base.b;
    if (!b->impl || (!is_sparse(a) && !is_sparse(b)))
        return NULL;
    int64_t entries = is_sparse(a) && is_sparse(b) ? -1 : entries_of(is_sparse(a) ? a : b);
    if (entries < 0)
        return &unseen_sparse;
    struct product product = {1, size_from_end(a, 2), b->rank > 1 ? size_from_end(b, 1) : 1,
                              size_from_end(a, 1)};
    describe_sparse(operation, b->rank > 1 ? "spmm" : "spmv", product, entries,
                    is_sparse(a) ? product.n : product.m);
    return NULL;
}

// Only the entries that c has are computed.
const struct blind_spot *kernel_sampled(const struct kernel_operands *o,
                                        struct operation *operation) {
    const struct tensor *a = &o->base.a, *c = &o->base.c;
    int64_t entries = c->impl && is_sparse(c) ? entries_of(c) : -1;
    if (entries < 0)
        return &unseen_sparse;
    struct product product = {1, size_from_end(a, 2), size_from_end(&o->base.b, 1),
                              size_from_end(a, 1)};
    // One pattern may serve a whole batch.
    if (c->rank < a->rank && product.m && product.k)
        entries *= a->elements / product.m / product.k;
    describe_sparse(operation, operation->routine, product, entries, product.k);
    return NULL;
}
