// Programs have functions of their own called drot_ or sgemm_64, with other arguments. Where
// nothing shows that an object is a BLAS, a call's arguments must.
#pragma once

#include "interpose/backends/blas/signature.h"
#include "interpose/bind/binding.h"

bool arguments_fit(const struct signature *fortran, const struct call_frame *frame);
