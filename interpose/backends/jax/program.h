// All the work of one run of an XLA module, with its calls followed and its loops multiplied out.
#pragma once

#include "interpose/charge/operation.h"

struct work {
    struct operation operation;
    uint64_t times;
};

struct program {
    struct work *work; // in memory of its own
    size_t count;
    bool is_unreadable;
    bool has_unpriced;
};

// Changes the text. That from before optimisation has what the program asked for, and any other
// gives estimates.
struct program program_read(char *text, bool is_optimised);
void program_release(struct program *program);
