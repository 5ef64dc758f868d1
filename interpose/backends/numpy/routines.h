// The functions of NumPy's and SciPy's extension modules that are counted.
#pragma once

#include "interpose/backends/numpy/objects.h"

struct python_routine {
    const char *name; // in its module. NULL ends a table.
    enum { FUNCTION, ARRAY_METHOD, UFUNC } kind;
    describer *describe;
    const char *routine;           // in reports
    int8_t places[3];              // of arguments, as its describer takes them
    handler *handle;               // if the usual one will not do
    const struct blind_spot *spot; // in place of all that, for one that has no price
};

static inline const struct python_routine *routine_of(const struct binding *binding) {
    return binding->hook.data;
}

// The first table serves NumPy's main module.
extern const struct python_routine product_routines[], numpy_transforms[], numpy_1_transforms[],
    scipy_transforms[], sparse_routines[], superlu_routines[];

describer describe_einsum;

// What each describer ends in. The operation has its type by then.
static inline enum answer count_from_python(struct operation *operation) {
    operation->is_operator = true;
    allow_hot_path(operation);
    return operation->type && operation->flops ? ANSWER_COUNT : ANSWER_PASS_ON;
}
