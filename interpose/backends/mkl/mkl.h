// The parts of MKL that are no BLAS or LAPACK. Each file claims its own names.
#pragma once

#include "interpose/backend/backend.h"

claimer dfti_claim, jit_claim, small_claim, sparse_claim;

// Whether `name` is `stem`, but for the endings that MKL gives to its aliases.
bool is_alias_of(const char *name, const char *stem);
