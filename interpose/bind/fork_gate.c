#include "interpose/bind/fork_gate.h"

#include "base/invariant.h"
#include "base/system.h"

// Neither side waits for ever, in case the other is itself waiting for something of the host's.
#define LONGEST_WAIT SECOND
#define PAUSE (MILLISECOND / 20)

static _Atomic int threads_inside;
static _Atomic int forks_under_way;
static __thread int depth;

void fork_gate_enter(void) {
    if (depth++)
        return;
    threads_inside++;
    for (uint64_t waited = 0; forks_under_way && waited < LONGEST_WAIT; waited += PAUSE) {
        threads_inside--;
        sleep_for(PAUSE);
        threads_inside++;
    }
}

void fork_gate_leave(void) {
    INVARIANT(depth > 0);
    if (!--depth)
        threads_inside--;
}

// The forking thread counts as inside, since other fork handlers may call dlsym().
void fork_gate_close(void) {
    int own = depth++ > 0;
    forks_under_way++;
    for (uint64_t waited = 0; threads_inside > own && waited < LONGEST_WAIT; waited += PAUSE)
        sleep_for(PAUSE);
}

void fork_gate_open_in_parent(void) {
    forks_under_way--;
    depth--;
}

void fork_gate_open_in_child(void) {
    forks_under_way = 0;
    threads_inside = --depth > 0;
}
