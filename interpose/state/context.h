// What a program says of its own work: the region that a thread is in, and whether counting is
// paused. A thread with no region of its own follows its process's main thread, and a fork or a
// worker follows its parent. A layer and a strand pass only to the threads that work for their own.
#pragma once

#include "interpose/state/thread.h"

struct context {
    ledger_ref region;
    ledger_ref layer;
    uint32_t strand; // stands for the thread that the work is done for, once a block asks for that
    uint16_t pass;   // enum pass
    uint16_t paused;
};

// Of the calling thread, in one of its runs.
struct context context_now(int index);

// Whether another thread can change that.
bool context_follows(void);

bool context_is_main_thread(void);

// That which a fork or a worker takes over, or zero.
ledger_ref context_parents_region(int index);
