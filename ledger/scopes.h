// A scope counts what one process, and perhaps its workers, does while it is open. Its limit
// refuses nothing: the owner is told once it has been passed.
#pragma once

#include "ledger/processes.h"

struct scope_terms {
    flops_t limit; // FLOPS_MAX for none
    void *opener;  // the Python thread that is to be told at each call past the limit, or NULL
    bool has_callback;
    bool with_workers;
    bool traces; // its calls go in the event log
    bool has_layers;
    uint32_t strand; // as in struct coverage
};

struct scope {
    ledger_ref previous;
    ledger_ref owner; // a member
    struct coverage coverage;
    _Atomic bool is_open;
    uint32_t uses;
    struct scope_terms terms;

    _Alignas(CACHE_LINE) _Atomic uint64_t flops_low;
    _Atomic uint64_t flops_high;
    _Atomic uint64_t calls;
    _Atomic uint64_t recomputed_flops;
    _Atomic ledger_ref crossing; // the name of the routine that passed the limit
};

// NULL if the ledger is full.
struct scope *scope_open(struct ledger *ledger, struct member *owner, struct scope_terms terms);

// Positive, and another each time that the scope is opened.
int scope_handle(const struct ledger *ledger, const struct scope *scope);

// The open scope of this owner that has the handle, or NULL.
struct scope *scope_find(struct ledger *ledger, const struct member *owner, int handle);

#define FOR_EACH_SCOPE_OVER(scope, ledger, lineage) \
    LEDGER_FOR_EACH(struct scope, scope, ledger, LIST_SCOPES) \
        if (scope->is_open && covers(scope->coverage, lineage))

void scope_charge(struct scope *scope, flops_t flops, uint64_t calls);
void scope_refund(struct scope *scope, flops_t flops, uint64_t calls);
flops_t scope_flops(const struct scope *scope);

static inline bool scope_is_exceeded(const struct scope *scope) {
    return scope_flops(scope) > scope->terms.limit;
}
