// A profile's calls, added up under one heading and put in order. The groups sum to the total.
#pragma once

#include "report/model/profile.h"

enum grouping {
    BY_SITE,
    BY_ROUTINE,
    BY_SHAPE,
    BY_FUNCTION,
    BY_FILE,
    BY_LIBRARY,
    BY_REGION,
    BY_LAYER,
    BY_PROCESS,
    BY_KIND,
    GROUPING_COUNT
};
enum order { ORDER_FLOPS, ORDER_TIME, ORDER_CALLS, ORDER_RATE, ORDER_NAME, ORDER_COUNT };

extern const char *const grouping_names[GROUPING_COUNT];
extern const char *const order_names[ORDER_COUNT];

struct group {
    struct tally tally;
    flops_t timed_flops;       // those that its time is for
    flops_t least_nanoseconds; // that those can have taken; see ceiling.h
    flops_t doubtful_flops;    // of calls that took less
    enum accuracy accuracy;
    bool time_sampled;
    const char *name;                // NULL for a site, unless they are ordered by name
    const struct profile_site *site; // NULL unless it is one
};

struct list groups_of(const struct profile *profile, enum grouping grouping, enum order order);

// Such as "2 GFLOP dense, 1 GFLOP FFT". NULL if there is neither FFT nor sparse work.
const char *kinds_describe(const struct profile *profile);

struct group group_of_site(const struct profile *profile, const struct profile_site *site);
// Of some of the calls of `whole`, which is a site.
struct group group_of_some(const struct profile *profile, const struct group *whole,
                           struct tally tally);
// For each region by its index, with those inside it, and with its wall time. NULL without memory.
struct group *groups_of_regions(const struct profile *profile);
void group_add(struct group *sum, const struct group *more);

enum rate_state { RATE_KNOWN, RATE_UNKNOWN, RATE_ABOVE_PEAK };

// Every view asks this before it shows a rate.
enum rate_state rate_state_of(const struct group *group);
// In FLOPs a second, if it is known.
flops_t rate_of(const struct group *group);
