// One call that does many operations: a graph of ggml's, or an executable of XLA's. It is held to
// the budget as a whole, and each operation is recorded at a site of its own.
#pragma once

#include "interpose/charge/call.h"

struct parts {
    struct call call;  // whose operation is the part that is being described
    bool is_recording; // and otherwise only adding up, for which the FLOPs are enough

    // The rest is parts.c's.
    flops_t total;
    uint64_t count;
    struct timed_part *timed;
    size_t timed_count;
    size_t timed_room;
};

// For each part, fills in what part_begin() returns and calls part_end(). It is run twice.
typedef void part_lister(struct parts *parts, const void *data);

static inline struct operation *part_begin(struct parts *parts) {
    operation_init(&parts->call.operation);
    return &parts->call.operation;
}

void part_end(struct parts *parts, uint64_t times);

// For a call that only starts the work, so that it has no time. `name` is a constant, for messages.
void parts_charge(const struct binding *binding, uintptr_t caller, const char *name,
                  part_lister *list, const void *data);

// Also makes the call, inside which nothing counts. Its time is shared out by FLOPs.
void parts_run(const struct binding *binding, struct call_frame *frame, const char *name,
               part_lister *list, const void *data);
