// Opening and closing regions, and pausing. Each changes the context of later calls, so the threads
// that it concerns are taken off the hot path.
#pragma once

#include "interpose/state/context.h"

// What the members of an OpenMP team take over from the calling thread, which opens it.
struct regions regions_for_team(void);

void region_begin(const char *name);

// These return false if there is nothing to end.
bool region_end(void);
bool counting_resume(void);

void counting_pause(void);

// For a pool's worker, which outlives the regions that it was forked in.
void regions_forget(void);

void regions_after_fork_in_child(void);

// After the calling thread has changed its layer, pass or strand.
void regions_note_labels(void);

// That of the calling thread, which gets one if it has none.
uint32_t regions_own_strand(void);
