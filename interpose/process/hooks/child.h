// What becomes of a program that this process is about to start: whether it can join the run, and
// the warning if it cannot. It may be asked in the child of a vfork().
#pragma once

#include "interpose/state/environment.h"

struct child {
    const char *program;    // NULL for a shell command, or a descriptor
    char *const *arguments; // NULL for a shell command
    char *const *environment;
    bool is_searched_for;
    bool replaces_caller;
};

// Returns whether the program will join the run, given its inheritance.
bool child_inspect(const struct child *child, struct inheritance *inheritance);

// Whether it links a BLAS, or can load one as an interpreter does. A script's shell does neither.
bool program_may_compute(const char *program);
