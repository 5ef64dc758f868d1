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

struct row *record_many(int index, struct site *site, struct context context,
                        const struct operation *operation, uint64_t times) {
    struct ledger *ledger = run.chain.ledgers[index];
    flops_t flops = flops_multiply(operation->flops, times);
    if (!context.paused && has_scopes(ledger))
        measure_charge(index, operation->routine, flops, times);
    if (!context.paused && is_traced(index))
        trace_add(index, (struct traced_call){site, operation->sizes, flops, clock_now(), 0});
    if (!site) {
        record_without_site(index, flops, times);
        return NULL;
    }
    struct row *row =
        site_row(ledger, site, operation->sizes, operation->size_count, operation_unit(operation));
    if (row->unit != operation->flops)
        row_add_flops(row, flops);
    row->calls += times;
    return row;
}

void deferred_record(const struct deferred_call *deferred) {
    struct operation operation = {.routine = "cuGraphLaunch", .flops = deferred->what.flops};
    memcpy(operation.sizes, deferred->what.sizes, sizeof operation.sizes);
    for (int i = 0; i < run.chain.depth; i++) {
        struct account *account = account_of_thread(i);
        struct site_key key = deferred->what.sites[i];
        struct context context = context_now(i);
        operation.size_count = key.size_count;
        record_many(i, account ? account_intern_site(account, i, key, context) : NULL, context,
                    &operation, deferred->count);
    }
}
