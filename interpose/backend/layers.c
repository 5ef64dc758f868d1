#include "interpose/backend/layers.h"

static void add_sizes(struct call *call, const int64_t *sizes, int count) {
    memcpy(call->sizes + call->size_count, sizes, (size_t)count * sizeof *sizes);
    call->size_count += count;
}

static void set_shape(struct call *call, const char *shape, const int64_t *sizes, int count) {
    call->shape = shape;
    call->size_count = 0;
    add_sizes(call, sizes, count);
}

void describe_convolution(struct call *call, const struct convolution *c, int passes) {
    static const char *const names[][MAX_SPATIAL_DIMENSIONS] = {
        {"conv1d", "conv2d", "conv3d"},
        {"conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}};
    static const char *const shapes[] = {"%dx%dx%d->%dx%d k=%d groups=%o",
                                         "%dx%dx%dx%d->%dx%dx%d k=%dx%d groups=%o",
                                         "%dx%dx%dx%dx%d->%dx%dx%dx%d k=%dx%dx%d groups=%o"};
    call->routine = names[c->transposed][c->dimensions - 1];
    call->flops = flops_multiply(price_convolution(c), (flops_t)passes);
    set_shape(call, shapes[c->dimensions - 1], (int64_t[]){c->batch, c->in_channels}, 2);
    add_sizes(call, c->input, c->dimensions);
    add_sizes(call, &c->out_channels, 1);
    add_sizes(call, c->output, c->dimensions);
    add_sizes(call, c->kernel, c->dimensions);
    add_sizes(call, &(int64_t){c->groups > 1 ? c->groups : 0}, 1);
}

void describe_product(struct call *call, const char *routine, struct product p) {
    call->routine = routine;
    call->flops = price_product(p);
    set_shape(call, "%dx%dx%d batch=%o", (int64_t[]){p.m, p.n, p.k, p.batch > 1 ? p.batch : 0}, 4);
}

void describe_attention(struct call *call, struct attention a) {
    int64_t other_width = a.value_width == a.key_width ? 0 : a.value_width;
    call->routine = "attention";
    call->flops = price_attention(a, call->direction == DIRECTION_BACKWARD);
    set_shape(call, "%dx%dx%dx%d keys=%d dv=%o",
              (int64_t[]){a.batch, a.heads, a.queries, a.key_width, a.keys, other_width}, 6);
}

void describe_lstm(struct call *call, struct lstm l) {
    call->routine = "lstm";
    call->flops = price_lstm(l, call->direction == DIRECTION_BACKWARD);
    set_shape(call, "%dx%dx%d hidden=%d", (int64_t[]){l.steps, l.batch, l.input, l.hidden}, 4);
}

void layer_run(struct call *call, struct call_frame *frame) {
    call->bulk = call->flops;
    if (call->flops)
        call_run(call, frame);
    else
        call_run_uncounted(call->binding, frame);
}
