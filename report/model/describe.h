// The parts of a profile, as people read them. Users' text is made printable.
#pragma once

#include "report/model/profile.h"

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

// "OpenBLAS: /usr/lib/libopenblas.so.0"
void library_describe(struct text *text, const struct profile_library *library);

// A site's largest shape that is known, or NULL.
const char *main_shape(const struct profile_site *site);

// "10x20x30 (+2 shapes)"
void shapes_describe(struct text *text, const struct profile_site *site);

// What stands before a count: nothing, ~ or >.
const char *accuracy_mark(enum accuracy accuracy);
