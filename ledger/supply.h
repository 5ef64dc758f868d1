// A run's part of a budget that is kept in a store. The run's companion, a process of the command,
// talks to the store and fills this in, so that the program itself needs no network.
#pragma once

#include "ledger/ledger.h"

// For the threads of the run.

// Waits, without the lock, until the companion has had a chance to answer. False if it never will.
bool supply_await(struct ledger *ledger, uint32_t answers, uint64_t since);

// Has the unspent lease given back, so that the next job finds it.
void supply_settle(struct ledger *ledger);

// For the companion, and for a thread that finds it gone. Needs the lock.
void supply_fail(struct ledger *ledger, const char *cause);
