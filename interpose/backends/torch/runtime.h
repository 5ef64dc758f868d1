// Calls into PyTorch, from inside one of its operators. None lets an exception out.
#pragma once

#include "interpose/backend/functions.h"
#include "interpose/backends/torch/tensor.h"

// libtorch_cpu.so, or NULL.
extern const struct object *_Atomic torch_library;

// Whether it is a PyTorch that flopspy knows. Otherwise nothing of it is read or changed.
extern _Atomic bool torch_is_recognised;

void runtime_note_found(const struct object *object);

// NULL if that library has none.
#define TORCH_FUNCTION(name) LIBRARY_FUNCTION(torch_library, name)

// Returns false if the work threw an exception, which is then gone.
bool runtime_try(void (*work)(void *data), void *data);

// The same for a function that takes one reference, and returns a tensor.
bool runtime_ask(void *function, const struct tensor *tensor, struct tensor *answer);

// Gives up a tensor that PyTorch has returned, by its TensorImpl.
void runtime_release(const void *impl);

// The elements of a tensor of int32 or int64, if they lie on the host. Otherwise NULL.
const void *runtime_integers(const struct tensor *tensor);

// Counted as in a flattened tensor of one or two dimensions.
int64_t integer_at(const struct tensor *tensor, const void *elements, int64_t index);
