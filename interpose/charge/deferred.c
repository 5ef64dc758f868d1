#include "interpose/charge/deferred.h"

#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/charge/trace.h"

void defer_call(struct deferred_call *deferred, struct call *call, uintptr_t caller) {
    memset(deferred, 0, sizeof *deferred);
    deferred->count = 1;
    deferred->what.flops = call->operation.flops;
    memcpy(deferred->what.sizes, call->operation.sizes,
           (size_t)call->operation.size_count * sizeof *call->operation.sizes);
    stack_capture(&call->stack, caller, FLOPS_MAX, call->operation.is_operator);
    for (int i = 0; i < run.chain.depth; i++)
        deferred->what.sites[i] = intern_site_key(run.chain.ledgers[i], call, SITE_REPLAYED);
}

void deferred_record(const struct deferred_call *deferred) {
    flops_t flops = flops_multiply(deferred->what.flops, deferred->count);
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        struct account *account = account_of_thread(i);
        struct site_key key = deferred->what.sites[i];
        struct context context = context_now(i);
        struct site *site = account ? account_intern_site(account, i, key, context) : NULL;
        if (!context.paused)
            measure_charge(i, "cuGraphLaunch", flops, deferred->count);
        if (!context.paused && is_traced(i))
            trace_add(i, (struct traced_call){site, deferred->what.sizes, flops, clock_now(), 0});
        if (!site) {
            record_without_site(i, flops, deferred->count);
            continue;
        }
        struct row *row =
            site_row(ledger, site, deferred->what.sizes, (int)key.size_count, deferred->what.flops);
        if (row->unit != deferred->what.flops)
            row_add_flops(row, flops);
        row->calls += deferred->count;
    }
}
