// Putting single calls in the event log.
#pragma once

#include "interpose/charge/measure.h"
#include "interpose/state/run.h"

static inline bool is_traced(int index) {
    const struct ledger *ledger = run.chain.ledgers[index];
    return ledger->settings.trace || (has_scopes(ledger) && measure_traces(index));
}

struct traced_call {
    const struct site *site;
    const int64_t *sizes;
    flops_t flops;
    uint64_t start;
    uint64_t nanoseconds;
};

void trace_add(int index, struct traced_call call);
