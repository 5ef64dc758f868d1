// A shape ends in its transposes if it has any, as "100x110x120 TN" does. Release 0.2 left them
// out, so whatever pairs shapes up, or asks about their sizes alone, goes through this.
#pragma once

#include "report/model/profile.h"

// How much of the text comes before its transposes.
size_t shape_sizes_length(const char *shape);

bool has_transposes(const char *shape); // which may be NULL

// A site's shapes without their transposes, added up, the largest first.
struct list shapes_by_sizes(struct arena *arena, const struct profile_site *site);

// The largest of those that is known, or NULL.
const char *main_sizes(struct arena *arena, const struct profile_site *site);

// Whether the largest shapes of two sites differ, as far as both tell.
bool main_shapes_differ(struct arena *arena, const struct profile_site *a,
                        const struct profile_site *b);

// Whether a saved profile can say that all its shapes tell their transposes.
bool tells_transposes(const struct profile *profile);

// After merging: a site that has calls of unknown transposes keeps only its sizes.
void drop_untold_transposes(struct profile *profile);
