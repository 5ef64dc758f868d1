#include "ledger/events.h"

#include "ledger/hold.h"

static struct event *slot_of(const struct ledger *ledger, uint64_t number) {
    struct event *page = number < MAX_EVENTS
                             ? ledger_at(ledger, ledger->event_pages[number / EVENTS_IN_PAGE])
                             : NULL;
    return page ? &page[number % EVENTS_IN_PAGE] : NULL;
}

struct event *event_add(struct ledger *ledger) {
    uint64_t number = ledger->event_count++;
    if (number >= MAX_EVENTS || slot_of(ledger, number) || ledger->detail_lost)
        return slot_of(ledger, number);
    HOLD_LEDGER(ledger);
    void *page = slot_of(ledger, number)
                     ? NULL
                     : ledger_allocate(ledger, EVENTS_IN_PAGE * sizeof(struct event), NEED_DETAIL);
    if (page)
        ledger->event_pages[number / EVENTS_IN_PAGE] = ledger_ref_of(ledger, page);
    return slot_of(ledger, number);
}

const struct event *event_at(const struct ledger *ledger, uint64_t number) {
    const struct event *event = slot_of(ledger, number);
    return event && event->site ? event : NULL;
}

void events_clear(struct ledger *ledger) {
    struct event *event;
    for (uint64_t i = 0; i < ledger->event_count && (event = slot_of(ledger, i)); i++)
        event->site = 0;
    ledger->event_count = 0;
}
