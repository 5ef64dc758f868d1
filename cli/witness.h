// A signal does not say whether it was sent to this process or to its whole group, in which case
// the program has it already. An idle child in the same group can tell.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid; // negative if there is none
    int socket;
};

// The signals of interest must be blocked.
struct witness witness_start(void);
bool witness_received(struct witness witness, int signal);
void witness_end(struct witness witness);
