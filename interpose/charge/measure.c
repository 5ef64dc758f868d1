#include "interpose/charge/measure.h"

#include <errno.h>
#include <stdio.h>

#include "interpose/state/run.h"
#include "ledger/layers.h"
#include "ledger/notices.h"

#define MAX_CALLBACKS 256
#define MAX_ANCESTORS 32

#define FOR_EACH_OWN_SCOPE(scope, index) \
    if (run.members[index]) \
        FOR_EACH_SCOPE_OVER(scope, run.chain.ledgers[index], &run.members[index]->lineage) \
    if (!scope->terms.strand || scope->terms.strand == thread.regions.strand)

// Not in the ledger, where another process could write them.
static struct callback {
    _Atomic bool is_taken;
    const struct scope *_Atomic scope; // NULL once it has been called
    budget_callback *function;
    void *data;
} callbacks[MAX_CALLBACKS];

static bool (*_Atomic opener_hook)(void *opener);

static struct callback *take_callback(void) {
    for (struct callback *each = callbacks; each < callbacks + MAX_CALLBACKS; each++)
        if (!each->is_taken && !atomic_exchange(&each->is_taken, true))
            return each;
    return NULL;
}

// At most one caller gets it.
static struct callback release_callback(const struct scope *scope) {
    for (struct callback *each = callbacks; each < callbacks + MAX_CALLBACKS; each++) {
        const struct scope *expected = scope;
        if (each->scope == scope && atomic_compare_exchange_strong(&each->scope, &expected, NULL)) {
            struct callback released = {.function = each->function, .data = each->data};
            each->is_taken = false;
            return released;
        }
    }
    return (struct callback){0};
}

int measure_begin(struct scope_terms terms, budget_callback *callback, void *data) {
    struct ledger *ledger = run_own_ledger();
    struct callback *kept = callback ? take_callback() : NULL;
    struct scope *scope = callback && !kept ? NULL : scope_open(ledger, run_own_member(), terms);
    if (kept) {
        kept->function = callback;
        kept->data = data;
        kept->scope = scope;
        kept->is_taken = scope;
    }
    return scope ? scope_handle(ledger, scope) : 0;
}

struct scope *measure_find(int handle) {
    return scope_find(run_own_ledger(), run_own_member(), handle);
}

void measure_end(struct scope *scope) {
    if (scope->terms.has_callback)
        release_callback(scope);
    scope->is_open = false;
}

void measure_set_opener_hook(bool (*hook)(void *opener)) {
    opener_hook = hook;
}

bool measure_is_on(int index) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        return true;
    }
    return false;
}

bool measure_is_exceeded(int index) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        if (scope_is_exceeded(scope))
            return true;
    }
    return false;
}

bool measure_traces(int index) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        if (scope->terms.traces)
            return true;
    }
    return false;
}

bool measure_has_layers(int index) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        if (scope->terms.has_layers)
            return true;
    }
    return false;
}

void measure_charge(int index, const char *routine, flops_t flops, uint64_t calls) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        scope_charge(scope, flops, calls);
        if (thread.regions.pass == PASS_RECOMPUTED)
            scope->recomputed_flops += (uint64_t)flops;
        if (!scope->crossing && scope_is_exceeded(scope))
            scope->crossing = intern_text(run.chain.ledgers[index], routine);
    }
}

void measure_refund(int index, flops_t flops, uint64_t calls) {
    FOR_EACH_OWN_SCOPE(scope, index) {
        scope_refund(scope, flops, calls);
    }
}

static void tell_owner(int index, const struct scope *scope) {
    bool is_own = scope->coverage.serial == run.members[index]->lineage.serial;
    KEEP_ERRNO();
    if (is_own && scope->terms.has_callback) {
        struct callback callback = release_callback(scope);
        if (callback.function)
            callback.function(callback.data);
    } else if (scope->terms.opener) {
        struct member *owner = ledger_at(run.chain.ledgers[index], scope->owner);
        if (!is_own || !opener_hook || !opener_hook(scope->terms.opener))
            bell_ring(&owner->alarms);
    }
}

void measure_tell_owners(void) {
    for (int i = 0; i < run.chain.depth; i++) {
        FOR_EACH_OWN_SCOPE(scope, i) {
            if (scope_is_exceeded(scope))
                tell_owner(i, scope);
        }
    }
}

static bool leaves_out(struct ledger *ledger, const struct member *ancestor,
                       const struct lineage *own) {
    FOR_EACH_SCOPE_OVER(scope, ledger, &ancestor->lineage) {
        if (!covers((struct coverage){scope->coverage.serial, true}, own))
            return true;
    }
    return false;
}

void measure_warn_ancestors(int index, const char *message) {
    struct ledger *ledger = run.chain.ledgers[index];
    if (!has_scopes(ledger))
        return;
    FOR_EACH_ANCESTOR(ancestor, MAX_ANCESTORS) {
        const struct member *member = members_find(ledger, ancestor);
        if (member && leaves_out(ledger, member, run_lineage(index)))
            notice_add(ledger, &member->lineage, "unseen_program", message, false);
    }
}

void measure_tell_ancestors(int index) {
    char message[320];
    snprintf(message, sizeof message,
             "%.100s computed meanwhile. It is no multiprocessing or joblib worker, so its work is "
             "not in this count. Count it with `flopspy run`.",
             program_invocation_short_name);
    measure_warn_ancestors(index, message);
}
