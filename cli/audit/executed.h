// From callgrind's counts of instructions to FLOPs, inside counted calls and at each place outside.
#pragma once

#include "cli/audit/folder.h"
#include "report/model/profile.h"

struct executed {
    struct arena *arena;
    struct map objects;
    struct list modules;
    struct map spots;
    struct list outside; // the same spots
    flops_t flops;
    flops_t in_calls;
    flops_t shared_out; // of code that ran both inside and outside, under the same callers
    flops_t undecoded_instructions;
    bool has_calls;
};

// Returns false if the file could not be read to its end.
bool executed_add_dump(struct executed *executed, const struct saved_dump *dump);

// Fills in the profile's audit.
void executed_hand_in(struct executed *executed, struct profile *profile);
