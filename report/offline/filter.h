// Narrowing a profile to the calls that match conditions such as routine=?gemm or region!=setup.
#pragma once

#include "report/model/profile.h"

// In the warning of a filtered profile, this follows the conditions.
#define FILTER_SHARE " are shown: "

#define FILTER_KEYS \
    "routine, function, file, module, type, direction, device, shape, library, region or process"

// Adds a condition to a list. Returns false if its key is none of FILTER_KEYS.
bool filter_add(struct arena *arena, struct list *conditions, const char *text);

// Returns NULL, or why it cannot be done. The profile then says that it has been narrowed.
const char *filter_apply(struct profile *profile, struct list conditions);
