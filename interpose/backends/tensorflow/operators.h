// The prices of TensorFlow's operators. Fusion and oneDNN give each many names, such as
// _MklNativeFusedMatMul, so an operator is known by a part of its name.
#pragma once

#include "formulas/layers.h"
#include "interpose/backends/tensorflow/api.h"

#define SPATIAL_RANK (2 + MAX_SPATIAL_DIMENSIONS)

// What a kernel was told when it was made.
struct kernel {
    const struct operator_formula *formula;
    char name[48]; // of its operator
    bool transposes[2];
    bool has_channels_first;
    char padding; // the first letter of SAME, VALID or EXPLICIT
    union {
        char equation[LONGEST_EQUATION];
        struct {
            int64_t strides[SPATIAL_RANK];
            int64_t dilations[SPATIAL_RANK];
            int64_t paddings[2 * SPATIAL_RANK];
        };
    };
};

// Returns false if the operator is none that multiplies.
bool kernel_read(void *construction, const char *operator_name, struct kernel *kernel);

// For a kernel whose making was not seen.
bool is_named_like_a_product(const char *name);

enum answer kernel_describe(const struct kernel *kernel, void *context,
                            struct operation *operation);
