// Some work needs libraries that must stay out of the user's program: looking up lines, and talking
// to a budget's store. So the flopspy command is run for it. The program must not notice, so it
// gets no SIGCHLD, its wait() finds no strange child, and the command is not preloaded.
#pragma once

#include <stdbool.h>

struct command_run {
    const char *path;
    const char *subcommand;
    const char *argument; // or NULL
    int input;            // descriptors, or -1
    int output;
};

// Returns whether it ran and succeeded.
bool command_succeeds(const struct command_run *run);
