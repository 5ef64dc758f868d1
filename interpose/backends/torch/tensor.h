// Reads a tensor's fields in place. Its accessors may throw, or call Python for a subclass.
#pragma once

#include "interpose/backend/cpp.h"
#include "interpose/bind/object.h"

// Values of c10::DeviceType.
enum device { DEVICE_NONE = -1, DEVICE_CPU = 0, DEVICE_CUDA = 1, DEVICE_META = 14 };

// Up to this rank, the strides lie at sizes[INLINE_RANK].
#define INLINE_RANK 5

struct tensor {
    const void *impl; // its c10::TensorImpl
    enum device device;
    int rank;
    const int64_t *sizes;
    int64_t elements;
    const char *type;
    int values_per_element;
    bool is_complex;
};

// For each function that an object defines, and each object that goes.
void tensor_notice(struct object *object, const char *name);
void tensor_note_unloaded(const struct object *object);

// Takes an at::Tensor. Returns false if that is not laid out as expected.
bool tensor_read(const void *handle, struct tensor *tensor);

enum tensor_kind {
    TENSOR_PLAIN,
    TENSOR_COORDINATES,
    TENSOR_COMPRESSED,
    TENSOR_NESTED,
    TENSOR_OPAQUE
};
enum tensor_kind tensor_kind(const struct tensor *tensor);

// The constant that reports use for a type, by its name in Python.
const char *tensor_type_named(const char *name);

// The name of a c10::DispatchKey, whose library the tensors are from too.
const char *dispatch_key_name(uint16_t key);

// Counted from the last, which is 1. A missing dimension has size 1, as in broadcasting.
static inline int64_t size_from_end(const struct tensor *tensor, int position) {
    return position <= tensor->rank ? tensor->sizes[tensor->rank - position] : 1;
}
