// What a name does not tell: how wide a library's integers are, and how it returns a complex value.
// Each is found by a harmless call. That waits for the first real call, because MKL chooses its
// interface at run time.
#pragma once

#include "interpose/bind/binding.h"

bool convention_has_wide_integers(struct object *provider, bool cblas);

// For a Fortran complex dot product.
bool convention_returns_through_pointer(const struct binding *binding);
