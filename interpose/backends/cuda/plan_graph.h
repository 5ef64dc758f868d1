// Pricing the operations of a cuDNN plan, from its JSON.
#pragma once

#include "base/json.h"
#include "interpose/backend/layers.h"
#include "interpose/backends/cuda/types.h"

#define MAX_TENSOR_RANK 8

struct cudnn_tensor {
    int rank;
    int64_t sizes[MAX_TENSOR_RANK];
};

// Returns false if these are not a convolution's.
bool describe_cudnn_convolution(struct operation *operation, const struct cudnn_tensor *input,
                                const struct cudnn_tensor *weights,
                                const struct cudnn_tensor *output);

// All of its FLOPs, under the shape of its first operation that has any.
struct plan {
    flops_t flops;
    const char *shape;
    int64_t sizes[MAX_SHAPE_SIZES];
    int size_count;
    bool is_backward;
    bool is_upper_bound; // it has lengths that lie on the GPU
    struct gpu_type type;
};

// Returns false if it may do work that is not counted. `root` may be NULL.
bool plan_read_graph(const struct json *root, struct plan *plan);
