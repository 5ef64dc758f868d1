// The execution plans of cuDNN's graph API. Their operations can be read only as JSON, which takes
// up to milliseconds, so each plan is read once.
#pragma once

#include "interpose/backends/cuda/libraries.h"

// Fills in the FLOPs, shape, type, precision and direction.
void plan_describe(const struct object *cudnn, void *descriptor, struct operation *operation);
