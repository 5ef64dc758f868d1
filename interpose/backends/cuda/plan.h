// The execution plans of cuDNN's graph API. Their operations can be read only as JSON, which takes
// up to milliseconds, so each plan is read once.
#pragma once

#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/plan_graph.h"

// Fills in the call's FLOPs, shape, type and direction, and returns its precision.
enum precision plan_describe(const struct object *cudnn, void *descriptor, struct call *call);

void plan_forget(const void *descriptor);
