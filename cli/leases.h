// Keeps a run's ledger supplied from a shared budget.
#pragma once

#include "cli/store/account.h"
#include "ledger/ledger.h"

struct leases {
    struct ledger *ledger;
    struct account account;
    uint64_t next_update;
    uint64_t lost_since; // while a call waits for a store that cannot be reached; or zero
    bool is_waiting;
    bool has_left;
    flops_t rate; // FLOPs a second, slow to fall
    flops_t last_spent;
    uint64_t last_time;
};

// Takes the first lease. If that fails, the ledger's supply says why.
bool leases_open(struct leases *leases, struct ledger *ledger);

// Returns whether the store has answered, or need not have. A run leaves before it reports, since a
// scheduler may kill what is left of it afterwards.
bool leases_tend(struct leases *leases, bool is_leaving);
