#include "ledger/job.h"

#include <sys/mman.h>
#include <unistd.h>

#include "ledger/hash.h"

// How long the last rank waits for one that has not started, and one that failed for the others.
#define PATIENCE SECOND
#define MOST_TURNS 32
#define POLL (5 * MILLISECOND)

#define FOR_EACH_FOUNDER(each, ledger) LEDGER_FOR_EACH(struct founder, each, ledger, LIST_FOUNDERS)

bool job_note_rank(struct ledger *ledger) {
    struct placement placement;
    if (!launcher_placement(&placement))
        return false;
    struct rank_key key = {(uint32_t)placement.launcher, placement.rank, placement.world_size,
                           launcher_job() ? intern_text(ledger, launcher_job()) : 0};
    return !find_entry(ledger, LIST_RANKS, &key, sizeof key) &&
           intern(ledger, LIST_RANKS, &key, sizeof key);
}

const struct rank_key *job_lowest_rank(const struct ledger *ledger) {
    const struct rank_key *lowest = NULL;
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_RANKS) {
        const struct rank_key *key = (const struct rank_key *)entry->key;
        if (!lowest || key->launcher < lowest->launcher ||
            (key->launcher == lowest->launcher && key->rank < lowest->rank))
            lowest = key;
    }
    return lowest;
}

static void add_founder(struct ledger *ledger, uint32_t rank) {
    struct process_id self = own_process_id();
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    struct founder *founder = ledger_allocate(ledger, sizeof *founder, NEED_ESSENTIAL);
    if (founder) {
        founder->process = self;
        founder->rank = rank;
        ledger_append(ledger, LIST_FOUNDERS, founder);
    }
    ledger->report_is_stale |= ledger->report_state != REPORT_DUE && !ledger->cut_short;
    ledger->ended = false;
    ledger_unlock(ledger, &hold);
    if (job_note_rank(ledger) && ledger->awaited_ranks > 0)
        ledger->awaited_ranks--;
}

// Ranks that are given different budgets are different runs. So are those with no budget to share
// and profiles of their own.
static uint64_t key_of(const struct run_chain *chain, const struct placement *placement,
                       const struct settings *settings) {
    const uint64_t *prints = settings->fingerprints;
    uint64_t key = hash_word(launcher_key(placement), geteuid());
    key = hash_word(key, prints[settings->has_budget ? SETTING_BUDGET : SETTING_OUTPUT]);
    key = hash_word(hash_word(key, prints[SETTING_STORE]), prints[SETTING_NAME]);
    const char *parent = chain->depth ? run_chain_innermost(chain)->path : "";
    return hash_word(key, hash_bytes(parent, strlen(parent)));
}

static bool has_had_rank(const struct ledger *ledger, uint32_t rank) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (founder->rank == rank)
            return true;
    }
    return false;
}

// Ranks may run several programs in turn, each at its own pace. So a launch has several keys, and a
// rank joins the oldest run that it has not been in. Failing that, `key` becomes a free one, or
// zero.
static struct ledger *find_turn(uint64_t *key, uint32_t rank) {
    struct ledger *oldest = NULL;
    uint64_t first = *key;
    *key = 0;
    for (uint64_t turn = first; turn != first + MOST_TURNS; turn++) {
        struct ledger *ledger = ledger_of_key(turn);
        *key = *key ?: ledger ? 0 : turn;
        struct ledger *unwanted = ledger;
        if (ledger && !has_had_rank(ledger, rank) &&
            (!oldest || ledger->started < oldest->started)) {
            unwanted = oldest;
            oldest = ledger;
        }
        if (unwanted)
            munmap(unwanted, unwanted->size);
    }
    return oldest;
}

struct ledger *job_join(struct run_chain *chain, const struct placement *placement,
                        const struct settings *settings, const char *command, size_t command_size,
                        bool *created) {
    uint64_t key = key_of(chain, placement, settings);
    struct ledger *ledger = chain->depth < MAX_RUN_DEPTH ? find_turn(&key, placement->rank) : NULL;
    *created = !ledger;
    if (ledger)
        run_chain_join(chain, ledger);
    if (!ledger && (ledger = run_chain_extend(chain, settings, command, command_size))) {
        ledger->is_job = true;
        ledger->awaited_ranks = (int)placement->local_size;
        ledger->last_start = (uint64_t)time(NULL);
        *created = !key || run_chain_share(chain, key);
        ledger = run_chain_innermost(chain);
    }
    if (ledger)
        add_founder(ledger, placement->rank);
    return ledger;
}

struct founder *job_founder(const struct ledger *ledger) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (founder->process.pid == getpid() && process_is_alive(founder->process) &&
            founder->process.pid_namespace == own_pid_namespace())
            return founder;
    }
    return NULL;
}

static bool has_founders(const struct ledger *ledger) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (!founder->has_left && process_is_alive(founder->process))
            return true;
    }
    return false;
}

bool run_is_going(const struct ledger *ledger) {
    return ledger->is_job ? has_founders(ledger)
                          : process_is_alive(ledger->first) || process_is_alive(ledger->supervisor);
}

// A rank that fails has the launcher kill the others, and then nobody would be the last.
static bool report_early(struct ledger *ledger, bool *killed) {
    uint64_t start = clock_now();
    while (has_founders(ledger) && ledger->report_state == REPORT_DUE &&
           clock_now() - start < PATIENCE)
        sleep_for(POLL);
    if (has_founders(ledger) && ledger->report_state == REPORT_DUE) {
        ledger->report_is_stale = !ledger->cut_short;
        *killed = true;
    }
    return has_founders(ledger);
}

bool job_leave(struct ledger *ledger, int *exit_status, bool *killed) {
    struct founder *own = job_founder(ledger);
    if (!own)
        return false;
    own->exit_status = *exit_status;
    own->was_killed = *killed;
    own->has_left = true;
    if (*exit_status && report_early(ledger, killed))
        return true;
    uint64_t start = clock_now();
    while (!*exit_status && ledger->awaited_ranks > 0 && !has_founders(ledger) &&
           clock_now() - start < PATIENCE)
        sleep_for(POLL);
    if (has_founders(ledger))
        return false;

    FOR_EACH_FOUNDER(founder, ledger) {
        *exit_status = founder->exit_status ?: *exit_status;
        *killed |= founder->was_killed || !founder->has_left;
    }
    if (atomic_exchange(&ledger->report_is_stale, false)) {
        while (ledger->report_state == REPORT_BEING_WRITTEN && clock_now() - start < 60 * SECOND)
            sleep_for(POLL);
        ledger->report_state = REPORT_DUE;
    }
    return true;
}
