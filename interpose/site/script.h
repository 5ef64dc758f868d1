// What the readers of Python's frames and of R's have in common.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// One less than a whole stack, to leave room for the direct caller.
#define MAX_SCRIPT_DEPTH 63

struct script_place {
    char file[1024];
    char function[256];
    uint32_t line;
};

// Whether either has been loaded. A native program's calls ask nothing more.
extern _Atomic bool has_interpreter;
