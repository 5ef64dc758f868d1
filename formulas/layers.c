#include "formulas/layers.h"

static flops_t times(flops_t flops, const int64_t *sizes, int count) {
    for (int i = 0; i < count; i++)
        flops = sizes[i] > 0 ? flops_multiply(flops, (flops_t)sizes[i]) : 0;
    return flops;
}

#define TIMES(flops, ...) \
    times(flops, (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

// A transposed convolution applies its kernel once at each position of its input.
flops_t price_convolution(const struct convolution *c) {
    if (c->groups <= 0)
        return 0;
    flops_t flops = TIMES(2, c->batch, c->in_channels / c->groups, c->out_channels);
    flops = times(flops, c->kernel, c->dimensions);
    return times(flops, c->transposed ? c->input : c->output, c->dimensions);
}

flops_t price_product(struct product p) {
    return TIMES(2, p.batch, p.m, p.n, p.k);
}

// Backward, the scores are computed again: five products for the forward's two.
flops_t price_attention(struct attention a, bool backward) {
    flops_t each = TIMES(backward ? 5 : 2, a.batch, a.heads, a.queries, a.keys);
    return flops_add(TIMES(each, a.key_width), TIMES(each, a.value_width));
}

// Four gates. Backward, each of their products has two gradients.
flops_t price_lstm(struct lstm l, bool backward) {
    flops_t each = TIMES(backward ? 16 : 8, l.steps, l.batch, l.hidden);
    return flops_add(TIMES(each, l.input), TIMES(each, l.hidden));
}
