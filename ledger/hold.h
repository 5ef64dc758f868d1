// Holding the ledger's lock for as long as a block lasts.
#pragma once

#include "ledger/ledger.h"

struct held_ledger {
    struct ledger *ledger;
    struct ledger_hold hold;
};

static inline void ledger_let_go(const struct held_ledger *held) {
    ledger_unlock(held->ledger, &held->hold);
}

#define HOLD_LEDGER(which) \
    __attribute__((cleanup(ledger_let_go))) struct held_ledger held; \
    ledger_lock(held.ledger = (which), &held.hold)
