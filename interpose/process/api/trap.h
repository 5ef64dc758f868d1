// After a call past a flop_budget(), makes Python trace the thread that opened it. The trace
// functions of python/flopspy/_tracing.py then raise the exception.
//
// No Python code runs here, so no KeyboardInterrupt can come and no other thread gets a turn. A
// counted call never takes the GIL, since its holder may be waiting for a lock that the caller has.
// A listener, which is an idle thread of the library's, takes it instead.
#pragma once

#include "interpose/process/api/cpython.h"

// All but `trace` are built-in functions.
struct trap_hooks {
    python_value *mark;  // (frame, offset): the call that the frame is making passed a budget
    python_value *trace; // (frame, event), before Python 3.12
    // From Python 3.12, and else None.
    python_value *watch_lines; // ()
    python_value *watch_code;  // (code, code_events)
    int code_events;
};

// These need the GIL.

// Before each process's first budget. Returns false if the listener cannot be started.
bool trap_prepare(struct trap_hooks hooks);

// Has the calling thread traced.
void trap_set(void);

// The calling thread is back from the call that was marked.
void trap_forget_call(void);

// Before Python 3.12: gives the calling thread back the trace function that it had.
void trap_stop_tracing(void);
