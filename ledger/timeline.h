// What the run had spent, at moments spread evenly over its length, however long that is.
#pragma once

#include "ledger/ledger.h"

#define TIMELINE_POINTS 256

struct timeline_point {
    flops_t flops;
    uint64_t time; // on the monotonic clock
};

struct timeline {
    uint64_t interval;
    uint32_t count;
    struct timeline_point points[TIMELINE_POINTS];
};

// `pending` is what the caller has reserved, and not yet done.
void timeline_add(struct ledger *ledger, uint64_t now, flops_t pending);

static inline void timeline_note(struct ledger *ledger, uint64_t now, flops_t pending) {
    if (now >= atomic_load_explicit(&ledger->next_point_time, memory_order_relaxed))
        timeline_add(ledger, now, pending);
}
