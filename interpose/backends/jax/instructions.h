// The prices of single instructions, and the lengths of loops.
#pragma once

#include "interpose/backends/jax/hlo.h"
#include "interpose/charge/operation.h"

// In the place of SciPy's, whose calls are counted.
extern _Atomic bool jax_has_own_lapack;

// Returns false for one that multiplies and has no price. Most get no FLOPs.
bool instruction_describe(const struct instruction *instruction, bool is_optimised,
                          struct operation *operation);

// Of a `while`. Negative if that depends on data.
int64_t turns_of(const struct instruction *loop);
