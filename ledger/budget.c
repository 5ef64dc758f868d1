// A holder stores what it has spent and then reads its limit again. Whoever calls leases in zeroes
// the limits, makes every processor pass a barrier, and then reads what was spent. So either the
// spending is seen, or the holder sees that its lease is gone and asks under the lock which it was.
// The barrier's whole cost falls on the rare side.
#include "ledger/budget.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/invariant.h"
#include "ledger/supply.h"

// A lease is this small a part of what is left, so that it seldom has to be called in.
#define LEASE_DIVISOR 256

static void barrier_everywhere(void) {
    atomic_thread_fence(memory_order_seq_cst);
    // Some kernels and sandboxes refuse. No processor holds a store back for this long.
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) != 0)
        sleep_for(5 * MILLISECOND);
}

// Steps are ordered so that dying between two of them can waste budget but never create any.
static void take_back(struct ledger *ledger, struct lease *lease) {
    INVARIANT(robust_is_held(&ledger->lock));
    uint64_t spent = PEEK(lease->spent);
    uint64_t unspent = lease->granted > spent ? lease->granted - spent : 0;
    lease->granted -= unspent;
    atomic_signal_fence(memory_order_seq_cst);
    ledger->taken -= unspent;
}

// Afterwards `taken` is exactly what was spent, and every thread's next call comes to the pool.
static void call_in_leases(struct ledger *ledger) {
    INVARIANT(robust_is_held(&ledger->lock));
    bool racing = false;
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        if (seat->lease.granted > PEEK(seat->lease.spent)) {
            POKE(seat->lease.limit, 0);
            racing |= robust_is_held(&seat->holder);
        }
    }
    if (racing)
        barrier_everywhere();
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        take_back(ledger, &seat->lease);
    }
}

static bool fits(const struct ledger *ledger, flops_t flops, flops_t ceiling) {
    return ledger->taken <= ceiling && flops <= ceiling - ledger->taken;
}

static flops_t ceiling_of(const struct ledger *ledger) {
    const struct settings *settings = &ledger->settings;
    flops_t budget = settings->store_name[0] ? ledger->supply.granted : settings->budget;
    if (ledger->budget_state == BUDGET_OPEN)
        return budget;
    flops_t crossed_at = settings->store_name[0] ? ledger->supply.crossed_at : budget;
    return settings->has_grace ? flops_add(crossed_at, settings->grace) : FLOPS_MAX;
}

// Lets go of the lock while the companion asks the store for more.
static void await_supply(struct ledger *ledger, struct ledger_hold *hold, flops_t flops) {
    struct supply *supply = &ledger->supply;
    for (uint64_t since = 0;
         !fits(ledger, flops, supply->granted) && ledger->budget_state == BUDGET_OPEN;) {
        if (supply->state == SUPPLY_FAILED || (supply->denied_call && flops >= supply->denied_call))
            break;
        if (flops > supply->waiting_call) {
            // The companion asks for what is needed beyond what is spent.
            call_in_leases(ledger);
            if (fits(ledger, flops, supply->granted))
                break;
            supply->waiting_call = flops;
            bell_ring(&supply->requests);
        }
        uint32_t answers = supply->answers;
        since = since ?: clock_now();
        ledger_unlock(ledger, hold);
        bool is_served = supply_await(ledger, answers, since);
        since = supply->answers == answers ? since : 0;
        ledger_lock(ledger, hold);
        if (!is_served)
            supply_fail(ledger,
                        "The process that fetches this run's leases from the store is gone.");
        if (!fits(ledger, flops, supply->granted))
            call_in_leases(ledger);
    }
    if (supply->waiting_call == flops)
        supply->waiting_call = 0;
}

static enum verdict judge(struct ledger *ledger, flops_t flops) {
    INVARIANT(robust_is_held(&ledger->lock));
    const struct settings *settings = &ledger->settings;
    if (ledger->budget_state == BUDGET_STOPPED)
        return VERDICT_REFUSED;
    if (!settings->has_budget)
        return VERDICT_FITS;
    if (!fits(ledger, flops, ceiling_of(ledger)))
        call_in_leases(ledger);
    if (fits(ledger, flops, ceiling_of(ledger)))
        return ledger->budget_state == BUDGET_OPEN ? VERDICT_FITS : VERDICT_PAST;

    if (settings->action == ACTION_SIGNAL || settings->action == ACTION_WARN) {
        bool crossing = ledger->budget_state == BUDGET_OPEN;
        if (crossing)
            ledger->supply.crossed_at = ledger->supply.granted;
        ledger->budget_state = BUDGET_CROSSED;
        if (!settings->has_grace || fits(ledger, flops, ceiling_of(ledger)))
            return crossing ? VERDICT_CROSSES : VERDICT_PAST;
    }
    ledger->budget_state = BUDGET_STOPPED;
    return VERDICT_REFUSED;
}

static void grant(struct ledger *ledger, struct lease *lease) {
    flops_t ceiling = ledger->settings.has_budget ? ceiling_of(ledger) : FLOPS_MAX;
    INVARIANT(ledger->taken <= ceiling);
    flops_t share = (ceiling - ledger->taken) / LEASE_DIVISOR;
    uint64_t size = share < LEASE_BOUND ? (uint64_t)share : LEASE_BOUND - 1;
    ledger->taken += size;
    atomic_signal_fence(memory_order_seq_cst);
    lease->granted = size;
    POKE(lease->limit, size);
}

enum verdict budget_reserve(struct ledger *ledger, struct lease *lease, flops_t flops,
                            flops_t *spent) {
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    bool paid = lease->unconfirmed == flops && lease->spent <= lease->granted;
    lease->unconfirmed = 0;
    POKE(lease->limit, 0);
    take_back(ledger, lease);
    lease->granted = 0;
    lease->spent = 0;

    enum verdict verdict = VERDICT_FITS;
    if (!paid) {
        if (ledger->settings.store_name[0])
            await_supply(ledger, &hold, flops);
        verdict = judge(ledger, flops);
        *spent = ledger->taken + ledger->supply.elsewhere;
        if (verdict != VERDICT_REFUSED) {
            ledger->taken = flops_add(ledger->taken, flops);
            grant(ledger, lease);
        }
    }
    ledger_unlock(ledger, &hold);
    return verdict;
}

void budget_refund(struct ledger *ledger, flops_t flops) {
    HOLD_LEDGER(ledger);
    ledger->taken -= flops < ledger->taken ? flops : ledger->taken;
}

flops_t budget_spent(const struct ledger *ledger) {
    flops_t spent = ledger->taken;
    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        uint64_t used = PEEK(seat->lease.spent);
        spent -= seat->lease.granted > used ? seat->lease.granted - used : 0;
    }
    return spent;
}

void budget_give_back(struct ledger *ledger) {
    // Past the budget, leases are not the store's.
    if (ledger->budget_state != BUDGET_CROSSED)
        call_in_leases(ledger);
    flops_t spent = budget_spent(ledger);
    if (ledger->supply.granted > spent)
        ledger->supply.granted = spent;
}
