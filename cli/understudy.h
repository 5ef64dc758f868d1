// A launcher ends a job with SIGKILL for each rank's process group: MPICH's at once, and others
// when the ranks are slow to leave. That takes `flopspy run` along. So inside a rank it keeps an
// idle child in a session of its own, which writes the report if nobody else is left to.
#pragma once

#include "session/files.h"

struct understudy {
    pid_t pid; // negative if there is none
    int pipe;
};

// For the chain's innermost run. There is none outside a rank.
struct understudy understudy_start(const struct run_chain *chain, pid_t program);
void understudy_dismiss(struct understudy understudy);
