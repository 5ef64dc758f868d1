// Reads a ledger into a profile. The run may still be going.
#pragma once

#include "report/symbols.h"

void profile_collect(struct profile *profile, struct ledger *ledger, resolver *resolve);

// Fills sizes into a routine's description of its shape.
void shape_describe(struct text *text, const char *description, const int64_t *sizes, int count);
