// Samples the program and all that it starts, from the supervisor's loop. docs/unseen.md says what
// for. It is the supervisor that does it because Yama lets only an ancestor read a process's
// memory.
#pragma once

#include <signal.h>

#include "ledger/ledger.h"

// Just before the program is started. If it cannot be sampled, the ledger is told why.
void sampler_open(struct ledger *ledger);

// sigtimedwait(), taking samples meanwhile. It may return -1 early.
int sampler_wait(pid_t program, const sigset_t *signals, siginfo_t *info, uint64_t nanoseconds);

// For a stop that waitpid() has told of.
void sampler_note_stop(pid_t pid, int status);

// Once the program has ended.
void sampler_finish(void);
