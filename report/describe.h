// The parts of a profile, as people read them. Users' text is made printable.
#pragma once

#include "report/profile.h"

// Fills sizes into a routine's description of its shape.
void shape_describe(struct text *text, const char *description, const int64_t *sizes, int count);

// A C++ name without its template and function arguments.
void function_describe(struct text *text, const char *function);

// "fit.c:88 newton_step", or "newton_step (app+0x11d4)".
void place_describe(struct text *text, const struct place *place);

// "train/forward"
void region_describe(struct text *text, const struct profile_region *region);

// "rank 3, 4127 on node7: python train.py"
void process_describe_briefly(struct text *text, const struct profile_process *process);
