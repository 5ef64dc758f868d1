#include "ledger/supply.h"

#include <stdio.h>

#define LOOK_AGAIN (100 * MILLISECOND)
#define SETTLING_PATIENCE (3 * SECOND)

void supply_fail(struct ledger *ledger, const char *cause) {
    struct supply *supply = &ledger->supply;
    if (supply->state != SUPPLY_FAILED)
        snprintf(supply->cause, sizeof supply->cause, "%s", cause);
    supply->state = SUPPLY_FAILED;
    bell_ring(&supply->answers);
}

bool supply_await(struct ledger *ledger, uint32_t answers, uint64_t since) {
    struct supply *supply = &ledger->supply;
    bell_listen(&supply->answers, answers, LOOK_AGAIN);
    // It keeps its own time-outs. This is for one that has been suspended.
    uint64_t patience = 2 * ledger->settings.store_wait + 60 * SECOND;
    return supply->answers != answers ||
           (clock_now() - since < patience &&
            (!supply->companion.pid || process_is_alive(supply->companion)));
}

void supply_settle(struct ledger *ledger) {
    struct supply *supply = &ledger->supply;
    if (!supply->companion.pid)
        return;
    uint32_t turn = ++supply->settlings_asked;
    bell_ring(&supply->requests);
    uint64_t start = clock_now();
    for (uint32_t answers; answers = supply->answers, supply->settlings_done < turn;)
        if (!supply_await(ledger, answers, start) || clock_now() - start > SETTLING_PATIENCE)
            return;
}
