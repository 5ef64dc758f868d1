// The execution plans of cuDNN's graph API. Their operations can be read only as JSON, which takes
// up to milliseconds, so each plan is read once.
#pragma once

#include "interpose/cuda/libraries.h"

#define MAX_TENSOR_RANK 8

struct cudnn_tensor {
    int rank;
    int64_t sizes[MAX_TENSOR_RANK];
};

// Returns false if these are not a convolution's.
bool describe_cudnn_convolution(struct call *call, const struct cudnn_tensor *input,
                                const struct cudnn_tensor *weights,
                                const struct cudnn_tensor *output);

// Fills in the call's FLOPs, shape, type and direction, and returns its precision.
enum precision plan_describe(const struct object *cudnn, void *descriptor, struct call *call);

void plan_forget(const void *descriptor);
