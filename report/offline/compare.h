// Two profiles of one program, site against site.
#pragma once

#include "report/model/profile.h"

// Either site is NULL if the other has no counterpart.
struct change {
    const struct profile_site *before;
    const struct profile_site *after;
    flops_t size; // in FLOPs, up or down
};

static inline flops_t site_flops(const struct profile_site *site) {
    return site ? site->tally.flops : 0;
}

static inline flops_t flops_distance(flops_t a, flops_t b) {
    return a > b ? a - b : b - a;
}

// Of all their sites, the largest change first.
struct list changes_between(const struct profile *before, const struct profile *after);

// A sentence, if the releases that made them count different things; or NULL.
const char *releases_differ(const struct profile *before, const struct profile *after);

// Why a profile's total cannot be relied on, to follow its name; or NULL.
const char *why_unreliable(const struct profile *profile);

// The message of something that `after` cannot see and `before` has no word of; or NULL.
const char *new_blind_spot(const struct profile *before, const struct profile *after);
