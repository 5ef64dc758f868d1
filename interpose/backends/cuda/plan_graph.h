// Pricing the operations of a cuDNN plan, from its JSON.
#pragma once

#include "base/json.h"
#include "interpose/backend/layers.h"

#define MAX_TENSOR_RANK 8

struct cudnn_tensor {
    int rank;
    int64_t sizes[MAX_TENSOR_RANK];
};

// Returns false if these are not a convolution's.
bool describe_cudnn_convolution(struct operation *operation, const struct cudnn_tensor *input,
                                const struct cudnn_tensor *weights,
                                const struct cudnn_tensor *output);

// Fills in all of the plan's FLOPs, under the shape, type and direction of its first operation that
// has any. Returns false if it may do work that is not counted. `root` may be NULL.
bool plan_read_graph(const struct json *root, struct operation *plan, bool *has_lengths_on_gpu);
