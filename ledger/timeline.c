#include "ledger/timeline.h"

#include "ledger/budget.h"

#define FIRST_INTERVAL MILLISECOND

static void thin_out(struct timeline *timeline) {
    for (uint32_t i = 0; i < TIMELINE_POINTS / 2; i++)
        timeline->points[i] = timeline->points[(size_t)2 * i];
    timeline->count = TIMELINE_POINTS / 2;
    timeline->interval *= 2;
}

void timeline_add(struct ledger *ledger, uint64_t now, flops_t pending) {
    // A later call will do, and this one need not wait.
    if (robust_is_held(&ledger->lock))
        return;
    HOLD_LEDGER(ledger);
    // Detail that finds no room is warned of. This is not worth that.
    bool was_lost = ledger->detail_lost;
    struct timeline *timeline = ledger_at(ledger, ledger->timeline)
                                    ?: ledger_allocate(ledger, sizeof *timeline, NEED_DETAIL);
    if (!timeline) {
        ledger->detail_lost = was_lost;
        ledger->next_point_time = UINT64_MAX;
    } else if (now >= ledger->next_point_time) {
        ledger->timeline = ledger_ref_of(ledger, timeline);
        timeline->interval = timeline->interval ?: FIRST_INTERVAL;
        if (timeline->count >= TIMELINE_POINTS)
            thin_out(timeline);
        flops_t spent = budget_spent(ledger);
        timeline->points[timeline->count] =
            (struct timeline_point){spent > pending ? spent - pending : 0, now};
        timeline->count++;
        ledger->next_point_time = now + timeline->interval;
    }
}
