// Tensors that hold no data reach no kernel. For those, python/flopspy/_meta.py hands over each
// operator's arguments as the dispatcher would, and the rows of kernels.tbl price them.
#include "interpose/backend/offer.h"
#include "interpose/backends/torch/boxed.h"
#include "interpose/backends/torch/contraction.h"

static const struct kernel_row *row_for(const char *name) {
    return kernel_row_for(name, KEYS_META) ?: kernel_row_for(name, KEYS_CPU | KEYS_CUDA);
}

OFFER(take_contraction, contraction_take);

PRIVATE(bool, has_formula, const char *name) {
    return row_for(name);
}

// `arguments` is the schema from its parenthesis on. False if shapes do not tell the price.
PRIVATE(bool, price_operator, const char *name, const char *arguments, const void *stack,
        struct wide *flops) {
    const struct kernel_row *row = row_for(name);
    struct schema schema;
    struct kernel_operands operands = {0};
    struct operation operation;
    operation_init(&operation);
    if (!row || !row->describe || !schema_read(arguments, row->roles, &schema) ||
        !boxed_read(&schema, stack, &operands) || !operands.base.a.impl ||
        operands.query_ends.impl || kernel_row_describe(row, &operands, &operation))
        return false;
    *flops = to_wide(operation.flops);
    return true;
}
