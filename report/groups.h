// A profile's calls, added up under one heading and put in order. The groups sum to the total.
#pragma once

#include "report/profile.h"

enum grouping { BY_SITE, BY_ROUTINE, BY_SHAPE, BY_LIBRARY, BY_REGION, BY_PROCESS, GROUPING_COUNT };
enum order { ORDER_FLOPS, ORDER_TIME, ORDER_CALLS, ORDER_RATE, ORDER_NAME, ORDER_COUNT };

extern const char *const grouping_names[GROUPING_COUNT];
extern const char *const order_names[ORDER_COUNT];

struct group {
    struct tally tally;
    flops_t timed_flops; // those that its time is for
    enum accuracy accuracy;
    bool time_sampled;
    const char *name;                // NULL for a site, unless they are ordered by name
    const struct profile_site *site; // NULL unless it is one
};

struct list groups_of(const struct profile *profile, enum grouping grouping, enum order order);

struct group group_of_site(const struct profile_site *site);
void group_add(struct group *sum, const struct group *more);
