// What a program says of its own work: the region that a thread is in, and whether counting is
// paused. A thread with no region of its own follows its process's main thread, and a fork or a
// worker follows its parent.
#pragma once

#include "session/files.h"

struct regions {
    ledger_ref innermost[MAX_RUN_DEPTH];
    ledger_ref process[MAX_RUN_DEPTH]; // whose visits they are
    uint16_t depth;
    uint16_t inherited;  // this many of them are another thread's to close
    uint32_t unrecorded; // begun beyond those, where there was no room
};

struct context {
    ledger_ref region;
    uint32_t paused;
};

// Of the calling thread, in one of its runs.
struct context context_now(int index);

// Whether another thread can change that.
bool context_follows(void);

bool context_has_regions(void);

// What the members of an OpenMP team take over from the calling thread, which opens it.
struct regions regions_for_team(void);

void region_begin(const char *name);

// These return false if there is nothing to end.
bool region_end(void);
bool counting_resume(void);

void counting_pause(void);

// For a pool's worker, which outlives the regions that it was forked in.
void regions_forget(void);

void context_after_fork_in_child(void);
