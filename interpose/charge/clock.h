// Timing a call.
#pragma once

#include "base/system.h"

// The time since clock_now() gave `start`, less what reading the clock takes. At least 1.
uint64_t clock_since(uint64_t start);
