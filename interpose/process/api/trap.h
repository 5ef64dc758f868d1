// After a call past a flop_budget(), turns tracing on for the thread that opened it. The trace
// function of python/flopspy/_interrupt.py then raises the exception.
//
// That needs the GIL, which a counted call must not wait for: its holder may be waiting for a lock
// that the caller has. So the opener does it when it next has the GIL anyway, and an idle listener
// thread does it for the calls of others. No Python code runs here, so no Ctrl-C can be lost.
#pragma once

#include "interpose/process/api/cpython.h"

struct trap_hooks {
    python_value *calls; // a dict, for each frame whose call passed a budget and that call's offset
    python_value *trace; // (frame, event), before Python 3.12
    python_value *set_events; // from then on a built-in function that takes `events`
    int events;
    int minor; // of Python's version
};

// Before each process's first budget. False if the listener cannot be started.
bool trap_prepare(struct trap_hooks hooks);

// For the calling thread, and from Python 3.12 for all.
void trap_set_tracing(bool is_on);

// Whether a call past a budget, not yet in `calls`, is calling Python code back.
bool trap_is_in_call(void);
