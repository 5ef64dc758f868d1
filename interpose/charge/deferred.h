// A call that is described now and charged later, any number of times: one captured in a CUDA
// graph.
#pragma once

#include "interpose/charge/call.h"

struct deferred_call {
    // Compared as bytes. By the time it is charged, its frames are gone, so they are in the
    // ledgers.
    struct {
        flops_t flops;
        struct site_key sites[MAX_RUN_DEPTH]; // as intern_site_key() leaves them
        int64_t sizes[MAX_SHAPE_SIZES];
    } what;
    uint64_t count;
};

void defer_call(struct deferred_call *deferred, struct call *call, uintptr_t caller);

// Its FLOPs must have been reserved.
void deferred_record(const struct deferred_call *deferred);

// The same for so many calls at a site of one run, which may be NULL. Returns their row, or NULL.
struct row *record_many(int index, struct site *site, struct context context,
                        const struct operation *operation, uint64_t times);
