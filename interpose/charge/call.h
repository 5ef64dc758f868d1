// One counted call, from the moment that it is described until it returns.
#pragma once

#include "interpose/bind/binding.h"
#include "interpose/charge/operation.h"
#include "interpose/site/stack.h"
#include "interpose/state/context.h"

struct call {
    const struct binding *binding; // NULL for work that the program declares
    struct operation operation;

    // The rest is charge.c's.
    const struct thread *thread;
    uintptr_t frame; // where on that thread's stack it was made
    struct row *rows[MAX_RUN_DEPTH];
    const struct site *sites[MAX_RUN_DEPTH];
    struct context context;        // in the outermost run
    uint64_t started;              // zero if it is not timed
    uint64_t traced_at;            // zero if it is not traced
    _Atomic uint64_t flops_inside; // of a lower bound
    bool is_refunded;
    struct stack stack;
};

static inline void call_init(struct call *call, const struct binding *binding) {
    call->binding = binding;
    operation_init(&call->operation);
}
