// Where each interface of each routine has its arguments. generate.py derives this from the table.
#pragma once

#include "interpose/backend/arguments.h"

enum form {
    FORM_FORTRAN,
    FORM_FORTRAN_RESULT_FIRST, // returns a complex value through a pointer before the arguments
    FORM_CBLAS,
    FORM_CBLAS_SUB, // returns a complex value through a pointer after them
    FORM_LAPACKE,
    FORM_LAPACKE_WORK,
    FORM_COUNT
};

#define MAX_QUERY_WORDS 3

// Positions count words: integers and pointers, but not floating-point values.
struct signature {
    uint8_t words; // Fortran's hidden string lengths included
    uint8_t declared_words;
    // The formula's. In C, a sign's place is among the floating-point values.
    uint8_t arguments[FORMULA_MAX_ARGUMENTS];
    uint8_t transposes[FORMULA_MAX_TRANSPOSES];
    uint8_t batch_size; // or group_size
    uint8_t group_count;
    uint8_t queries[MAX_QUERY_WORDS]; // sizes of workspace, where -1 only asks how much is needed
    uint8_t wrapper;                  // in `wrappers`, or 0
    uint64_t option_words;            // one bit for each
    uint64_t stride_words;            // increments and leading dimensions
};

extern const struct signature signatures[];

// In the order of `routines`. Zero where the routine lacks the form.
extern const uint16_t routine_signatures[][FORM_COUNT];

// The hot path of a signature, for 32-bit and for 64-bit integers.
extern void (*const wrappers[][2])(void);

static inline bool has_form(const struct routine *routine, enum form form) {
    return routine_signatures[routine - routines][form];
}

static inline const struct signature *signature_of(const struct routine *routine, enum form form) {
    return &signatures[routine_signatures[routine - routines][form]];
}
