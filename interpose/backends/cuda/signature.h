// Where each cuBLAS and cuSOLVER routine has its arguments, as generate.py derives from the table.
#pragma once

#include "formulas/routine.h"

// Positions count words. The handle is word 0, so 0 also means that there is no such argument.
struct gpu_signature {
    uint8_t words;
    uint8_t arguments[FORMULA_MAX_ARGUMENTS]; // the formula's
    uint8_t transposes[FORMULA_MAX_TRANSPOSES];
    uint8_t side;
    uint8_t batch_size; // or group_size
    uint8_t group_count;
    uint8_t type;
    uint8_t compute_type;
    bool has_legacy_form; // its bare name has no handle, and the one with _v2 has
    bool is_wide;         // its sizes have 64 bits, even without _64
};

// In the order of `routines`. Those that are not NVIDIA's are all zeros.
extern const struct gpu_signature gpu_signatures[];
