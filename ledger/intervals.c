#include "ledger/intervals.h"

#define RELAXED(word) atomic_load_explicit(&(word), memory_order_relaxed)

struct intervals *intervals_of(struct ledger *ledger, struct thread_seat *seat,
                               struct thread_id id) {
    if (!seat->intervals) {
        struct ledger_hold hold;
        ledger_lock(ledger, &hold);
        void *room = ledger_allocate(ledger, sizeof(struct intervals), NEED_DETAIL);
        seat->intervals = room ? ledger_ref_of(ledger, room) : 0;
        ledger_unlock(ledger, &hold);
    }
    struct intervals *intervals = ledger_at(ledger, seat->intervals);
    if (!intervals || (RELAXED(intervals->tid) == id.tid && RELAXED(intervals->pid) == id.pid))
        return intervals;
    // An earlier thread's calls stay, since its last samples may yet be on their way.
    if (intervals->pid != id.pid)
        intervals->has_unmarked_calls = false;
    intervals->open_since = 0;
    intervals->pid_namespace = id.pid_namespace;
    intervals->tid = id.tid;
    intervals->pid = id.pid;
    return intervals;
}

void intervals_close(struct intervals *intervals, uint64_t now) {
    uint64_t count = RELAXED(intervals->count);
    struct interval *interval = &intervals->ring[count % KEPT_INTERVALS];
    atomic_store_explicit(&interval->start, RELAXED(intervals->open_since), memory_order_relaxed);
    atomic_store_explicit(&interval->end, now, memory_order_relaxed);
    atomic_store_explicit(&intervals->count, count + 1, memory_order_release);
    atomic_store_explicit(&intervals->open_since, 0, memory_order_release);
}

enum presence { WAS_OUTSIDE, WAS_INSIDE, IS_FORGOTTEN };

static enum presence presence_at(const struct intervals *intervals, uint64_t time) {
    uint64_t open_since = intervals->open_since;
    if (open_since && open_since <= time)
        return WAS_INSIDE;
    uint64_t count = intervals->count;
    for (uint64_t back = 1; back <= count && back < KEPT_INTERVALS; back++) {
        const struct interval *interval = &intervals->ring[(count - back) % KEPT_INTERVALS];
        if (interval->start <= time)
            return time <= interval->end ? WAS_INSIDE : WAS_OUTSIDE;
    }
    return count >= KEPT_INTERVALS ? IS_FORGOTTEN : WAS_OUTSIDE;
}

struct whereabouts intervals_look_up(const struct ledger *ledger, struct thread_id id,
                                     uint64_t time) {
    struct whereabouts found = {0};
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        const struct intervals *intervals = ledger_at(ledger, seat->intervals);
        if (!intervals || intervals->pid != id.pid || intervals->pid_namespace != id.pid_namespace)
            continue;
        found.process_has_unmarked_calls |= intervals->has_unmarked_calls;
        bool is_own = intervals->tid == id.tid;
        found.makes_calls |= is_own;
        if (!is_own && found.may_work_for_call)
            continue;
        enum presence presence = presence_at(intervals, time);
        found.is_in_call |= is_own && presence == WAS_INSIDE;
        found.may_work_for_call |= presence != WAS_OUTSIDE;
    }
    return found;
}
