// What descendants need in their environment to join the run.
#pragma once

#include <stdbool.h>

// The path of this library, with links resolved.
const char *library_path(void);

// Names the run's ledger, and makes this library's entry in LD_PRELOAD absolute, so that it still
// loads in a child that starts in another folder.
void environment_pass_on(const char *ledger_path);

// Whether a program started with this environment has lost the preload.
bool environment_drops_preload(char *const *environment);

// Must come before the others, and before the program can change folder.
void environment_init(void);
