#include "ledger/scopes.h"

#include "ledger/events.h"
#include "ledger/threads.h"

static bool is_orphan(const struct ledger *ledger, const struct scope *scope) {
    const struct member *owner = ledger_at(ledger, scope->owner);
    return owner->lineage.serial != scope->coverage.serial || !owner->pid;
}

// Another live process's closed scope is left alone: its workers may still be charging it.
static struct scope *find_room(struct ledger *ledger, const struct member *owner) {
    LEDGER_FOR_EACH(struct scope, scope, ledger, LIST_SCOPES) {
        if (is_orphan(ledger, scope) ||
            (!scope->is_open && scope->coverage.serial == owner->lineage.serial))
            return scope;
    }
    struct scope *scope = ledger_allocate(ledger, sizeof *scope, NEED_ESSENTIAL);
    if (scope)
        ledger_append(ledger, LIST_SCOPES, scope);
    return scope;
}

static bool is_log_in_use(struct ledger *ledger) {
    LEDGER_FOR_EACH(struct scope, scope, ledger, LIST_SCOPES) {
        if (scope->is_open && scope->terms.traces && !is_orphan(ledger, scope))
            return true;
    }
    return ledger->settings.trace;
}

struct scope *scope_open(struct ledger *ledger, struct member *owner, struct scope_terms terms) {
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    if (terms.traces && !is_log_in_use(ledger))
        events_clear(ledger);
    struct scope *scope = find_room(ledger, owner);
    if (scope) {
        scope->is_open = false;
        scope->owner = ledger_ref_of(ledger, owner);
        scope->coverage =
            (struct coverage){owner->lineage.serial, terms.with_workers, terms.strand};
        scope->terms = terms;
        scope->uses++;
        scope->flops_low = scope->flops_high = scope->calls = scope->recomputed_flops = 0;
        scope->crossing = 0;
        scope->is_open = true;
        ledger->scopes_opened++;
    }
    ledger_unlock(ledger, &hold);
    if (scope)
        threads_interrupt(ledger, scope->coverage, HOT_PATH_OWN);
    return scope;
}

int scope_handle(const struct ledger *ledger, const struct scope *scope) {
    uint32_t places = ledger->size / CACHE_LINE;
    return (int)(scope->uses % (INT_MAX / places) * places +
                 ledger_ref_of(ledger, scope) / CACHE_LINE);
}

struct scope *scope_find(struct ledger *ledger, const struct member *owner, int handle) {
    LEDGER_FOR_EACH(struct scope, scope, ledger, LIST_SCOPES) {
        if (scope_handle(ledger, scope) == handle)
            return scope->is_open && scope->coverage.serial == owner->lineage.serial ? scope : NULL;
    }
    return NULL;
}

static void add_flops(struct scope *scope, flops_t flops) {
    uint64_t low = (uint64_t)flops;
    uint64_t high = (uint64_t)(flops >> 64) + (atomic_fetch_add(&scope->flops_low, low) > ~low);
    if (high)
        scope->flops_high += high;
}

void scope_charge(struct scope *scope, flops_t flops, uint64_t calls) {
    add_flops(scope, flops);
    scope->calls += calls;
}

void scope_refund(struct scope *scope, flops_t flops, uint64_t calls) {
    // The call may have begun before the scope did.
    if (flops > scope_flops(scope) || calls > scope->calls)
        return;
    add_flops(scope, -flops);
    scope->calls -= calls;
    if (!scope_is_exceeded(scope))
        scope->crossing = 0;
}

flops_t scope_flops(const struct scope *scope) {
    flops_t high = scope->flops_high;
    return high << 64 | scope->flops_low;
}
