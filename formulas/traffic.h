// The least memory traffic of a call, for the roofline: each operand is read once, and each result
// written once.
#pragma once

#include "formulas/operations.h"

// From a site's routine and type, a shape as profiles spell it, and the FLOPs of one such call.
// Zero if it is not known.
flops_t call_bytes(const char *routine, const char *type, const char *shape, flops_t flops);
