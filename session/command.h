// Running the flopspy command from the library, or from itself, unseen by the host's SIGCHLD and
// wait(), and without the preload.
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
