// What descendants need in their environment to join the run.
#pragma once

#include <stdbool.h>

#include "report/arena.h"

// The flopspy command that was installed with this library, or NULL.
const char *command_path(struct arena *memory);

// Names the run's ledger, and makes this library's entry in LD_PRELOAD absolute, so that it still
// loads in a child that starts in another folder.
void environment_pass_on(const char *ledger_path);

// Whether a program started with this environment has lost the preload.
bool environment_drops_preload(char *const *environment);

// Starts a program as execve() does, with the preload and the ledger added to its environment. It
// needs no memory but the stack, since the caller may be the child of a vfork().
int environment_exec_preloaded(const char *program, char *const *arguments,
                               char *const *environment, const char *ledger_path);

// For a library that is opened late, before the above.
void environment_prepare_preload(void);

// Must come before the others, and before the program can change folder.
void environment_init(void);
