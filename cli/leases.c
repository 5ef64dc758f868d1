#include "cli/leases.h"

#include <stdio.h>

#include "ledger/budget.h"
#include "ledger/supply.h"

// A lease is meant to last this long.
#define LEASE_SECONDS 20
#define USUAL_INTERVAL SECOND
#define RETRY_INTERVAL (100 * MILLISECOND)

static void describe_trouble(char *text, size_t size, const struct leases *leases,
                             const char *what) {
    const struct settings *settings = &leases->ledger->settings;
    snprintf(text, size, "The budget '%s' in %.150s %s: %s.", settings->store_name,
             settings->store.shown, what, leases->account.store.error);
}

static void fail(struct leases *leases, const char *what) {
    struct ledger *ledger = leases->ledger;
    char cause[sizeof ledger->supply.cause];
    describe_trouble(cause, sizeof cause, leases, what);
    HOLD_LEDGER(ledger);
    budget_give_back(ledger);
    supply_fail(ledger, cause);
}

// `call` is the size of the one that waits.
static struct position position_of(struct leases *leases, bool gives_back, flops_t *call) {
    struct ledger *ledger = leases->ledger;
    HOLD_LEDGER(ledger);
    if (gives_back)
        budget_give_back(ledger);
    struct position position = {.spent = budget_spent(ledger), .granted = ledger->supply.granted};
    *call = ledger->supply.waiting_call;
    position.needed = *call ? flops_add(position.spent, *call) : 0;
    return position;
}

static flops_t wish_for(struct leases *leases, flops_t spent) {
    uint64_t now = clock_now();
    flops_t rate = flops_multiply(less(spent, leases->last_spent), SECOND) /
                   (now - leases->last_time + MILLISECOND);
    leases->rate = rate > leases->rate / 2 ? rate : leases->rate / 2;
    leases->last_spent = spent;
    leases->last_time = now;
    return flops_add(flops_multiply(leases->rate, LEASE_SECONDS), 1);
}

static void pass_on(struct leases *leases, const struct position *position, flops_t denied_call) {
    struct ledger *ledger = leases->ledger;
    struct supply *supply = &ledger->supply;
    const struct head *head = &leases->account.head;
    flops_t stranded = denied_call ? account_stranded(&leases->account) : 0;
    HOLD_LEDGER(ledger);
    if (supply->state != SUPPLY_FAILED) {
        supply->granted = position->granted;
        supply->state = SUPPLY_READY;
        ledger->settings.budget = head->limit;
        supply->elsewhere = less(head->charged, position->granted);
    }
    if (denied_call) {
        supply->denied_call = denied_call;
        supply->waiting_call = 0;
    }
    if (stranded && supply->state != SUPPLY_FAILED)
        snprintf(supply->cause, sizeof supply->cause,
                 "Of that, %s are the unspent leases of hosts that fell silent; see flopspy budget "
                 "show.",
                 as_grouped(stranded).text);
}

static void note_loss(struct leases *leases, bool is_needed) {
    uint64_t wait = leases->ledger->settings.store_wait;
    leases->lost_since = is_needed ? leases->lost_since ?: clock_now() : 0;
    if (is_needed && clock_now() - leases->lost_since >= wait) {
        char what[160];
        snprintf(what, sizeof what, "could not be reached for %s after this run's lease ran out",
                 as_duration(wait).text);
        fail(leases, what);
    }
}

bool leases_tend(struct leases *leases, bool is_leaving) {
    struct ledger *ledger = leases->ledger;
    flops_t call;
    struct position position = position_of(leases, is_leaving, &call);
    bool is_needed = position.needed > position.granted;
    bool has_failed = ledger->supply.state == SUPPLY_FAILED;
    // A call that has just begun to wait does not wait for the next turn.
    if (!is_leaving && clock_now() < leases->next_update &&
        (!is_needed || leases->is_waiting || has_failed))
        return true;
    leases->has_left = is_leaving || (leases->has_left && !is_needed);
    bool wants_more = !leases->has_left && ledger->budget_state == BUDGET_OPEN && !has_failed;
    flops_t wished = wants_more ? wish_for(leases, position.spent) : 0;
    enum answer answer;
    for (;; position = position_of(leases, true, &call)) {
        position.wished = wished;
        position.is_leaving = is_leaving;
        position.needed = position.is_leaving || has_failed ? 0 : position.needed;
        if ((answer = account_update(&leases->account, &position)) != ANSWER_GIVE_BACK)
            break;
    }
    if (answer == ANSWER_BROKEN)
        fail(leases, "is gone");
    else if (answer != ANSWER_UNREACHABLE)
        pass_on(leases, &position, answer == ANSWER_DENIED ? call : 0);
    note_loss(leases, answer == ANSWER_UNREACHABLE && is_needed);
    bell_ring(&ledger->supply.answers);

    leases->is_waiting = answer == ANSWER_WAIT || (answer == ANSWER_UNREACHABLE && is_needed);
    uint64_t heartbeat = leases->account.heartbeat * MILLISECOND;
    uint64_t interval = leases->is_waiting
                            ? RETRY_INTERVAL + leases->account.head.holders * MILLISECOND
                            : USUAL_INTERVAL;
    leases->next_update = clock_now() + (interval < heartbeat ? interval : heartbeat);
    return answer != ANSWER_UNREACHABLE;
}

bool leases_open(struct leases *leases, struct ledger *ledger) {
    struct account *account = &leases->account;
    char host[80];
    host_name(host, sizeof host);
    *leases = (struct leases){.ledger = ledger, .last_time = clock_now()};
    snprintf(account->name, sizeof account->name, "%s, process %d", host, ledger->first.pid);
    if (!account_open(account, &ledger->settings)) {
        fail(leases, "cannot be used");
        return false;
    }
    ledger->supply.is_new_budget = account->has_created;
    struct store *store = &account->store;
    const char *doubt = store->kind->doubt ? store->kind->doubt(store) : NULL;
    if (doubt)
        snprintf(ledger->supply.doubt, sizeof ledger->supply.doubt, "%s", doubt);
    // The budget is there, so a store that now fails is waited for like one that fails later.
    leases_tend(leases, false);
    enum supply_state starting = SUPPLY_STARTING;
    ledger->settings.budget = account->head.limit;
    atomic_compare_exchange_strong(&ledger->supply.state, &starting, SUPPLY_READY);
    return ledger->supply.state == SUPPLY_READY;
}
