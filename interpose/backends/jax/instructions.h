// The prices of single instructions, and the lengths of loops.
#pragma once

#include "interpose/backends/jax/hlo.h"
#include "interpose/charge/operation.h"

// Returns false for one that multiplies and has no price. Most get no FLOPs.
bool instruction_describe(const struct instruction *instruction, bool is_optimised,
                          struct operation *operation);

// Of a `while`. Negative if that depends on data.
int64_t turns_of(const struct instruction *loop);
