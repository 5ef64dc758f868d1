// What might be worth fixing, with the evidence. docs/reports.md has the thresholds.
#pragma once

#include "report/model/profile.h"

struct hint {
    const char *code;
    const char *message;
    const struct profile_site *site; // NULL if it is not about one
    uint64_t nanoseconds;            // that are at stake
};

// The weightiest first.
struct list hints_for(const struct profile *profile);
