// Element-wise kernels of PyTorch and NumPy are outside the total by convention, and so no fault.
#pragma once

#include "report/model/profile.h"

bool place_is_elementwise(const struct place *place, bool is_under_python);
