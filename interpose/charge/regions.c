#include "interpose/charge/regions.h"

#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/state/run.h"
#include "ledger/regions.h"

struct regions regions_for_team(void) {
    struct regions regions = thread.regions;
    regions.inherited = regions.depth;
    return regions;
}

static void interrupt(bool with_workers, enum hot_path least) {
    if (run.members[0])
        threads_interrupt(run.chain.ledgers[0],
                          (struct coverage){run.members[0]->lineage.serial, with_workers}, least);
}

static void announce_region(void) {
    // In a team, the main thread is a member like the others.
    if (context_is_main_thread() && !thread.is_team_member) {
        for (int i = 0; i < run.chain.depth; i++)
            if (run.members[i])
                run.members[i]->region = thread.regions.depth ? thread.regions.innermost[i] : 0;
        interrupt(true, HOT_PATH_FOLLOWING);
    }
    if (!thread.nesting.running)
        nesting_set(thread.nesting);
}

static bool enter(const char *name) {
    struct regions *regions = &thread.regions;
    ledger_ref entered[MAX_RUN_DEPTH];
    struct visits *visits[MAX_RUN_DEPTH];
    int depth = run.chain.depth;
    for (int i = 0; i < depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        if (regions->depth == regions->inherited)
            regions->process[i] = run_process(i, false);
        entered[i] = intern_region(
            ledger, regions->depth ? regions->innermost[i] : context_parents_region(i), name);
        visits[i] = entered[i] ? intern_visits(ledger, entered[i], regions->process[i]) : NULL;
        if (!visits[i])
            return false;
    }
    uint64_t now = clock_now();
    for (int i = 0; i < depth; i++) {
        regions->innermost[i] = entered[i];
        visits_enter(visits[i], now);
    }
    regions->depth++;
    return true;
}

void region_begin(const char *name) {
    run.has_regions = true;
    if (thread.regions.unrecorded || thread.regions.depth == MAX_REGION_DEPTH || !enter(name))
        thread.regions.unrecorded++;
    else
        announce_region();
}

bool region_end(void) {
    struct regions *regions = &thread.regions;
    if (regions->unrecorded) {
        regions->unrecorded--;
        return true;
    }
    if (!regions->depth)
        return false;
    uint64_t now = clock_now();
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        struct visits *visits =
            regions->depth > regions->inherited
                ? intern_visits(ledger, regions->innermost[i], regions->process[i])
                : NULL;
        if (visits)
            visits_leave(visits, now);
        const struct region_key *key = entry_key(ledger, regions->innermost[i]);
        regions->innermost[i] = key ? key->parent : 0;
    }
    if (--regions->depth < regions->inherited)
        regions->inherited = regions->depth;
    announce_region();
    return true;
}

void regions_note_labels(void) {
    run.has_regions = true;
    if (!thread.nesting.running)
        nesting_set(thread.nesting);
}

// A seat's number serves again once its thread has ended, and so do the sites that carry it.
uint32_t regions_own_strand(void) {
    if (!thread.regions.strand) {
        const struct account *account = account_of_thread(run.chain.depth - 1);
        thread.regions.strand =
            account ? account->seat->number + 1 : (uint32_t)own_thread_id() + MAX_THREAD_SEATS;
        regions_note_labels();
    }
    return thread.regions.strand;
}

void regions_forget(void) {
    thread.regions = (struct regions){0};
    announce_region();
}

void counting_pause(void) {
    if (run.pauses++ == 0)
        interrupt(false, HOT_PATH_OWN);
}

bool counting_resume(void) {
    uint32_t before = run.pauses;
    while (before && !atomic_compare_exchange_weak(&run.pauses, &before, before - 1))
        continue;
    if (before == 1)
        interrupt(false, HOT_PATH_OWN);
    return before;
}

void regions_after_fork_in_child(void) {
    thread.kind = MAIN_THREAD;
    thread.is_team_member = false;
    thread.regions.strand = 0;
    thread.regions.inherited = thread.regions.depth;
    if (thread.regions.depth)
        announce_region();
}
