// An impostor is a program's own function that has a routine's name, such as drot_ or sgemm_64, but
// other arguments. To read those as the routine's could crash the program. So where nothing shows
// that an object is a BLAS, a call's arguments must look right before it is counted.
#pragma once

#include "interpose/backends/blas/signature.h"
#include "interpose/bind/binding.h"

bool arguments_fit(const struct signature *fortran, const struct call_frame *frame);
