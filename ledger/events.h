// The log of single calls, for traces. It keeps the first MAX_EVENTS, and counts the rest.
#pragma once

#include "ledger/records.h"

#define MAX_EVENTS (EVENT_PAGES * EVENTS_IN_PAGE)
#define EVENTS_IN_PAGE 500

struct event {
    flops_t flops;
    uint64_t start; // on the monotonic clock
    uint64_t nanoseconds;
    int64_t sizes[MAX_SHAPE_SIZES];
    pid_t thread;
    _Atomic ledger_ref site; // an entry; set last
};

// Room for one more, or NULL.
struct event *event_add(struct ledger *ledger);

// NULL for one that was not kept, or is not whole yet.
const struct event *event_at(const struct ledger *ledger, uint64_t number);

void events_clear(struct ledger *ledger);
