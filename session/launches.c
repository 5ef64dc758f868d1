#include "session/launches.h"

#include <unistd.h>

#define FOR_EACH_RANK(each, ledger) LEDGER_FOR_EACH(struct entry, each, ledger, LIST_RANKS)

static ledger_ref intern_if_known(struct ledger *ledger, const char *text) {
    return text ? intern_text(ledger, text) : 0;
}

static bool looks_alike(const struct rank_key *a, const struct rank_key *b) {
    return a && a->variables == b->variables && a->rank == b->rank;
}

static ledger_ref latest_alike(const struct ledger *ledger, const struct rank_key *key) {
    FOR_EACH_RANK(entry, ledger) {
        if (looks_alike((const struct rank_key *)entry->key, key))
            return ledger_ref_of(ledger, entry);
    }
    return 0;
}

// A rank may keep its launcher's variables from a child, lest that take itself for a rank.
static ledger_ref rank_of_parent(struct ledger *ledger) {
    const struct member *parent = ledger->lists[LIST_RANKS] ? members_find_parent(ledger) : NULL;
    return parent ? parent->rank : 0;
}

ledger_ref rank_note(struct ledger *ledger, bool may_be_first) {
    struct placement placement;
    if (!launcher_any_placement(&placement))
        return rank_of_parent(ledger);
    struct rank_key key = {.variables = launcher_variables_key(&placement),
                           .launcher = (uint32_t)placement.launcher,
                           .world_size = placement.world_size,
                           .job = intern_if_known(ledger, launcher_job()),
                           .launch = intern_if_known(ledger, launcher_launch(&placement)),
                           .rank = placement.rank};
    const struct member *parent = members_find_parent(ledger);
    ledger_ref outer = parent ? parent->rank : 0;
    if (looks_alike(entry_key(ledger, outer), &key))
        return outer;
    if (parent && launcher_repeats_itself(&placement) && !placement.is_by_hand)
        key.daemon = parent->lineage.serial;
    // An orphan no longer knows its daemon.
    ledger_ref rank =
        parent ? find_entry(ledger, LIST_RANKS, &key, sizeof key) : latest_alike(ledger, &key);
    if (rank)
        return rank;

    rank = intern_with_data(ledger, LIST_RANKS, &key, sizeof key, sizeof(struct rank_state));
    // A program that hands out ranks by itself may also end them as it sees fit.
    if (rank && may_be_first && !placement.is_by_hand)
        rank_state_of(ledger, rank)->first = own_process_id();
    if (outer && placement.world_size > 1)
        rank_state_of(ledger, outer)->is_launcher = true;
    return rank;
}

void rank_note_opener(struct ledger *ledger) {
    struct rank_state *state = rank_state_of(ledger, rank_note(ledger, false));
    if (state)
        state->holds_run = true;
}

void rank_note_work(struct ledger *ledger, ledger_ref rank, ledger_ref process) {
    if (!rank)
        return;
    rank_state_of(ledger, rank)->has_computed = true;
    struct rank_work_key key = {rank, process};
    intern(ledger, LIST_RANK_WORK, &key, sizeof key);
}

bool rank_is_led_by_caller(const struct ledger *ledger, ledger_ref rank) {
    return rank && rank_state_of(ledger, rank)->first.pid == getpid();
}

bool rank_takes_run_along(const struct ledger *ledger, ledger_ref rank) {
    const struct rank_key *key = entry_key(ledger, rank);
    // A single task of Slurm's is often a shell, which outlives what it starts. A child without the
    // launcher's variables cannot reach it.
    return key && rank_state_of(ledger, rank)->holds_run &&
           launcher_any_placement(&(struct placement){0}) &&
           (key->world_size > 1 || key->launcher != SLURM);
}

bool ranks_were_killed(struct ledger *ledger, bool has_run_failed) {
    FOR_EACH_RANK(entry, ledger) {
        const struct rank_state *state = entry_data(entry);
        // One that never computed may just have become a program that does not load flopspy.
        if (!state->first.pid || state->has_left || !(state->has_computed || has_run_failed))
            continue;
        // A process that is killed loses its seat before the rest of it is gone.
        if ((!members_find(ledger, state->first.pid) || !process_is_alive(state->first)) &&
            !state->has_left)
            return true;
    }
    return false;
}

const struct rank_key *job_lowest_rank(const struct ledger *ledger) {
    const struct rank_key *lowest = NULL;
    FOR_EACH_RANK(entry, ledger) {
        const struct rank_key *key = (const struct rank_key *)entry->key;
        if (key->world_size > 1 &&
            (!lowest || key->launcher < lowest->launcher ||
             (key->launcher == lowest->launcher && key->rank < lowest->rank)))
            lowest = key;
    }
    return lowest;
}
