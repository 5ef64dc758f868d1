// The price of one node of a ggml graph.
#pragma once

#include "interpose/backend/backend.h"

// How a ggml_tensor begins. It has no accessors for these, so ggml.c checks them before any is
// read.
struct ggml_tensor {
    int type;
    void *buffer;
    int64_t sizes[4]; // the innermost first
    size_t strides[4];
    int operation;
    int32_t parameters[16];
    int32_t flags;
    const struct ggml_tensor *sources[3];
};

struct node_formula {
    const char *name; // as ggml_op_name() gives it, since the numbers change between builds
    const char *routine;
    void (*describe)(const struct ggml_tensor *node, struct operation *operation); // NULL: no price
    int weights; // the source whose type and name it shows
};

// NULL for an operation that is no product.
const struct node_formula *node_formula_named(const char *name);
