// Each thread that computes holds a seat. When it ends, the next thread takes the seat over with
// its sites, so the ledger grows with the threads alive at once and not with all there were.
#pragma once

#include "ledger/members.h"
#include "ledger/records.h"

#define MAX_THREAD_SEATS 4096

// A share of the budget that its thread spends without a lock. budget.c has the protocol.
struct lease {
    uint64_t spent;
    uint64_t limit; // `granted`, or zero once the lease is called in
    uint64_t granted;
    uint64_t unconfirmed;
};

enum thread_activity { THREAD_IDLE, THREAD_IN_BIG_CALL, THREAD_REFUSED };

// The hot path looks at nothing but its lease. So a thread that takes it says so, and is
// interrupted when there is something else to know.
enum hot_path {
    HOT_PATH_UNUSED,
    HOT_PATH_OWN,
    HOT_PATH_FOLLOWING, // in a region that another thread may leave
};

struct thread_seat {
    ledger_ref previous;
    uint32_t number;
    pthread_mutex_t holder;
    _Atomic enum hot_path hot_path;
    struct lineage lineage; // of its process
    _Atomic ledger_ref intervals;
    _Alignas(CACHE_LINE) struct lease lease;
    _Atomic enum thread_activity activity;
    struct site other; // the calls that found no room for a site
};

void threads_init(struct ledger *ledger);

// A seat for the rest of the calling thread's life, or NULL if there is none.
struct thread_seat *thread_seat_take(struct ledger *ledger, const struct lineage *lineage);

// Makes the next call leave the hot path, in the covered threads that use it at least so.
void threads_interrupt(struct ledger *ledger, struct coverage coverage, enum hot_path least);

// Threads without a seat take turns on a spare one.
struct thread_seat *spare_seat_borrow(struct ledger *ledger, struct ledger_hold *hold);
void spare_seat_return(struct thread_seat *seat, const struct ledger_hold *hold);

// After a stop, gives the calls that were already admitted a moment to finish.
void threads_wait_for_calls(struct ledger *ledger);
