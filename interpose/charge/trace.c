#include "interpose/charge/trace.h"

#include "ledger/events.h"

void trace_add(int index, struct traced_call call) {
    struct ledger *ledger = run.chain.ledgers[index];
    struct event *event = event_add(ledger);
    if (!event || !call.site)
        return;
    const struct entry *site = entry_of_site(call.site);
    event->flops = call.flops;
    event->start = call.start;
    event->nanoseconds = call.nanoseconds;
    event->thread = own_thread_id();
    memcpy(event->sizes, call.sizes,
           ((const struct site_key *)site->key)->size_count * sizeof *call.sizes);
    event->site = ledger_ref_of(ledger, site);
}
