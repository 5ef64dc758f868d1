// What descendants need in their environment to join the run.
//
// Before main(), that goes into the process's own environment. Later that is the program's, which
// may own its memory as Perl does, or have copied it as Python does. So each child's environment is
// also mended as the child starts.
#pragma once

#include <stdbool.h>

#include "base/text.h"

// Must come before the others, and before the program can change folder.
void environment_init(void);

// For a library that is opened late, and so was not preloaded.
void environment_prepare_preload(void);

// The flopspy command that was installed with this library, or NULL.
const char *command_path(struct arena *memory);

// Only before main(). Names the run's ledger, and makes this library's entry in LD_PRELOAD
// absolute, so that it still loads in a child that starts in another folder.
void environment_pass_on(const char *ledger_path);

// Whether a program started with this environment has lost the preload.
bool environment_drops_preload(char *const *environment);

struct inheritance {
    enum { PRELOAD_KEPT, PRELOAD_ADDED, PRELOAD_REMOVED } preload;
    const char *ledger_path; // or NULL
};

// Calls `use` with the environment so changed, or with the one given if that will do. It needs no
// memory but the stack, since the caller may be the child of a vfork().
void environment_for_child(char *const *given, struct inheritance inheritance,
                           void (*use)(char *const *environment, void *data), void *data);

// For system() and popen(), which take no environment: writes a command that makes the change and
// then runs theirs. False if there is none to make.
bool environment_wrap_command(struct text *wrapped, const char *command,
                              struct inheritance inheritance);
