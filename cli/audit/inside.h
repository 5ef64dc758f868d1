// Which code ran inside counted calls.
#pragma once

#include "cli/audit/dump.h"

// How many callers callgrind is to tell apart for a function, unless it is asked for more. With
// four, importing PyTorch fills 600 MB.
#define USUAL_CALLERS 2

// The function of flopspy's library through which every counted call goes, and the beginning of
// the names of those that do the same for other threads.
#define CALL_OPENER "call_run"

bool is_own_library(const char *object);

// Sets each context's share. `computing` holds the contexts that executed FLOPs. Returns whether
// any counted call was found.
bool find_inside(struct arena *arena, struct list contexts, struct list computing);
