// A call's data type, and the precision that it runs in.
#pragma once

#include <stdbool.h>

#include "formulas/peaks.h"

struct gpu_type {
    const char *name;
    enum precision precision;
};

#define NO_COMPUTE_TYPE (-1)

struct gpu_type cuda_type(int cuda_data_type);
struct gpu_type gpu_type_named(const char *name);

static inline bool is_complex(struct gpu_type type) {
    return type.name[0] == 'c';
}

// For when a library is loaded. During a call, another thread's setenv() could free what is read.
void precision_read_environment(void);

// What is left of TF32 if the device lacks it, or the environment forbids it.
enum precision precision_allowed(const char *device, enum precision asked);

// Of a matrix product. These only permit a faster path; cuBLAS does not say whether it took it.
enum precision product_precision(struct gpu_type type, int compute_type, int math_mode);
