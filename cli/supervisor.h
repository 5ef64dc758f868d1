// Starts a run's program, passes signals on to it, and writes the report however it ends.
#pragma once

#include "report/publish/publish.h"
#include "session/files.h"

// Something that watches the program from outside, and adds what it saw to the profile.
struct observer {
    struct amendment amendment;
    void (*poll)(struct observer *self, struct ledger *ledger); // several times a second
    void (*end)(struct observer *self); // after the report; the command may then die of a signal
};

struct supervision {
    char **command;
    const struct run_chain *chain;
    struct ledger *ledger;     // the chain's innermost, or NULL if none could be opened
    struct observer *observer; // or NULL
    bool shows_progress;
    bool is_emulated; // so its time means nothing, and it is not sampled
};

// Returns the command's exit status.
int supervise(const struct supervision *supervision);

// Says why a program did not start, and returns the exit status that a shell would give.
int cannot_start(const char *program, int error);
