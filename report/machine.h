// What the kernel says of the processor that this process may run on.
#pragma once

#include "formulas/peaks.h"

struct processor machine_processor(void);
