// What a program says of its own work: the region that a thread is in, and whether counting is
// paused. A thread with no region of its own follows its process's main thread, and a fork or a
// worker follows its parent.
#pragma once

#include "interpose/state/thread.h"

struct context {
    ledger_ref region;
    uint32_t paused;
};

// Of the calling thread, in one of its runs.
struct context context_now(int index);

// Whether another thread can change that.
bool context_follows(void);

bool context_is_main_thread(void);

// That which a fork or a worker takes over, or zero.
ledger_ref context_parents_region(int index);
