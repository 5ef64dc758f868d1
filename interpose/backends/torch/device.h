// Where an operator's work runs.
#pragma once

#include "interpose/backends/torch/tensor.h"
#include "interpose/charge/operation.h"

// For libc10_cuda.so, or NULL when that goes.
void device_note_cuda(const struct object *library);

// Whether it is the CPU or CUDA. Other accelerators are warned of, and meta tensors do no work.
bool device_computes(enum device device);

// On CUDA, that is on the stream which the operator is about to use.
void device_place(struct operation *operation, enum device device);
