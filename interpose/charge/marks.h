// In a run that is sampled, tells the sampler when the calling thread is inside a counted call.
#pragma once

#include <stdint.h>

// `now` is zero for a call that is too small to read the clock for.
void marks_enter(uint64_t now);

// Does nothing unless a call was entered with a time.
void marks_leave(void);

void marks_after_fork_in_child(void);
