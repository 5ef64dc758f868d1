// Spending a run's budget, exactly, from any number of threads and processes.
#pragma once

#include "ledger/threads.h"

enum verdict {
    VERDICT_FITS,
    VERDICT_CROSSES, // the first call past a budget that only warns or signals; it runs
    VERDICT_PAST,    // a later one; it runs too
    VERDICT_REFUSED,
};

// The fast path, with no lock and no barrier. If it fails, budget_reserve() must follow.
static inline bool lease_spend(struct lease *lease, uint64_t flops) {
    uint64_t spent = lease->spent + flops;
    if (spent > PEEK(lease->limit))
        return false;
    POKE(lease->spent, spent);
    atomic_signal_fence(memory_order_seq_cst);
    if (spent > PEEK(lease->limit)) {
        lease->unconfirmed = flops;
        return false;
    }
    return true;
}

// Leases are smaller than this, so that their arithmetic cannot overflow.
#define LEASE_BOUND ((uint64_t)1 << 62)

// Takes `flops` from the pool and renews the lease. Unless the call fits, `spent` is what the run
// had spent before it.
enum verdict budget_reserve(struct ledger *ledger, struct lease *lease, flops_t flops,
                            flops_t *spent);

void budget_refund(struct ledger *ledger, flops_t flops);

// With what was done while counting was paused. Needs the lock.
flops_t budget_spent(const struct ledger *ledger);

// Lowers what a store has granted to what is spent. Needs the lock.
void budget_give_back(struct ledger *ledger);
