#include "interpose/backends/torch/kernels.h"

const struct kernel_row *kernel_row_for(const char *name, int keys) {
    size_t low = 0;
    for (size_t high = kernel_row_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(kernel_rows[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < kernel_row_count && strcmp(kernel_rows[low].name, name) == 0; low++)
        if (kernel_rows[low].keys & keys)
            return &kernel_rows[low];
    return NULL;
}

const struct blind_spot *kernel_row_describe(const struct kernel_row *row,
                                             const struct kernel_operands *operands,
                                             struct operation *operation) {
    const struct tensor *first = &operands->base.a;
    enum direction direction = operation->direction;
    operation->routine = row->routine;
    operation->type = first->type;
    operation->is_operator = true;
    operation->direction = row->is_backward ? DIRECTION_BACKWARD : DIRECTION_FORWARD;
    const struct blind_spot *spot = row->describe(operands, operation);
    if (direction == DIRECTION_BACKWARD)
        operation->direction = direction;
    // A transform's price is that of complex numbers already.
    if (first->is_complex && row->describe != kernel_fft)
        operation->flops = flops_multiply(operation->flops, 4);
    return spot;
}
