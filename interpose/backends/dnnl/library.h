// Asking one loaded copy of oneDNN about a primitive, whichever its version.
#pragma once

#include "interpose/bind/object.h"

#define DNNL_MAX_RANK 12

enum primitive_kind {
    PRIMITIVE_OTHER,
    PRIMITIVE_CONVOLUTION,
    PRIMITIVE_DECONVOLUTION,
    PRIMITIVE_INNER_PRODUCT,
    PRIMITIVE_MATMUL,
    PRIMITIVE_RNN,
};

// Values of dnnl_query_t. The next one up is each one's gradient.
enum operand { OPERAND_SOURCE = 129, OPERAND_WEIGHTS = 131, OPERAND_DESTINATION = 133 };

struct dnnl_tensor {
    int rank; // zero if the primitive has no such operand
    const int64_t *sizes;
    const char *type;
    bool is_sparse;
};

// dnnl_exec_arg_t
struct dnnl_argument {
    int role;
    const void *memory;
};

struct dnnl_library {
    const struct object *object; // NULL if this record is free
    _Atomic int version;         // zero until it is first asked; negative if it is not known
    int (*_Atomic get_description)(const void *primitive, const void **description);
    int (*_Atomic query)(const void *description, int what, int index, void *result);
    const void *(*_Atomic query_layout)(const void *description, int what, int index);
    int (*_Atomic get_layout)(const void *memory, const void **layout);
    int (*_Atomic ask_layout)(const void *layout, int what, void *result); // from version 3
};

// Returns false if the library is of a version that is not known.
bool dnnl_prepare(struct dnnl_library *library);

enum primitive_kind dnnl_kind(const struct dnnl_library *library, const void *description);
struct dnnl_tensor dnnl_operand(const struct dnnl_library *library, const void *description,
                                int operand);

// For sizes that are given only at run time.
struct dnnl_tensor dnnl_memory(const struct dnnl_library *library, const void *memory);

bool dnnl_is_fused_convolution(const struct dnnl_library *library, int role);
