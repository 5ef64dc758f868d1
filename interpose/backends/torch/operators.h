// The operators that are counted: one row each, and the few ways in which they are described.
#pragma once

#include "interpose/backend/layers.h"
#include "interpose/backends/torch/tensor.h"

// c10::IntArrayRef
struct integers {
    const int64_t *first;
    size_t count;
};

// What a row's `arguments` pick out of a call. Its letters are given here. Besides them, `r` is the
// room for a result, and these are passed over: `.` a word, `-` integers, `?` optional integers.
struct operands {
    struct tensor a;
    struct tensor b;
    struct tensor c;
    struct integers stride;         // s
    struct integers padding;        // p
    struct integers dilation;       // d
    struct integers output_padding; // o
    bool transposed;                // t
    int64_t groups;                 // g
    uint32_t gradients;             // m: three bools, for input, weight and bias
};

enum operator_flags {
    IS_CORE = 1, // without it, this is not a PyTorch that flopspy knows
    IS_BACKWARD = 2,
    IS_FUSED = 4,       // older versions do not export it
    IS_CUDA_KERNEL = 8, // one of PyTorch's own, which may use neither cuBLAS nor cuDNN
};

struct operator_row {
    const char *name;       // as mangled, after at::native::
    const char *parameters; // how their mangling begins, as far as they are read
    const char *arguments;
    // Leaves the FLOPs at zero if the operands make no sense. The operator will say so.
    void (*describe)(const struct operands *operands, struct operation *operation);
    const char *routine; // unless that is the describer's to choose
    enum operator_flags flags;
};

#define MAX_OPERATOR_ROWS 1024

// The last has no name.
extern const struct operator_row operator_rows[];
