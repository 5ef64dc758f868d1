// The scopes that this process opens, and what each call owes to those that cover it.
#pragma once

#include "interpose/charge/call.h"
#include "ledger/scopes.h"

typedef void budget_callback(void *data);

// A scope in the innermost run, by its handle. Zero if there is no room. `callback` is called once,
// by the first call of this process that ends past the limit.
int measure_begin(struct scope_terms terms, budget_callback *callback, void *data);

// NULL unless it is open, and this process's own.
struct scope *measure_find(int handle);
void measure_end(struct scope *scope);

// The hook is called after each call of this process past the limit of a scope of its own that has
// an opener. Unless it returns true, the scope's alarm is sounded, as it is for a worker's call.
void measure_set_opener_hook(bool (*hook)(void *opener));

// Whether the run has ever had a scope. The rest need not be called otherwise.
static inline bool has_scopes(const struct ledger *ledger) {
    return ledger->lists[LIST_SCOPES];
}

bool measure_is_on(int index);
bool measure_is_exceeded(int index);
bool measure_traces(int index);
bool measure_has_layers(int index);

// `routine` names the crossing, if this is one.
void measure_charge(int index, const char *routine, flops_t flops, uint64_t calls);
void measure_refund(int index, flops_t flops, uint64_t calls);

// For the end of an outermost call. The program's own code may run, and never return.
void measure_tell_owners(void);

// This process has begun to compute. Tells the blocks of its ancestors, which do not cover it.
void measure_tell_ancestors(int index);

// Warns the same blocks of another program that is out of their sight.
void measure_warn_ancestors(int index, const char *message);
