#include "session/job.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/scan.h"
#include "ledger/members.h"

// How long the last rank waits for one that has not started.
#define PATIENCE_FOR_LATECOMERS SECOND
// How long a rank that failed waits for the others. Open MPI kills it after a second.
#define PATIENCE_AFTER_FAILURE (250 * MILLISECOND)
#define PATIENCE_FOR_WRITER (60 * SECOND)
#define MOST_TURNS 32
#define POLL (5 * MILLISECOND)

#define FOR_EACH_FOUNDER(each, ledger) LEDGER_FOR_EACH(struct founder, each, ledger, LIST_FOUNDERS)

static bool has_had_rank(const struct ledger *ledger, uint32_t rank) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (founder->rank == rank)
            return true;
    }
    return false;
}

static void add_cpus_of_thread(cpu_set_t *cpus, pid_t thread) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof own, &own) == 0)
        CPU_OR(cpus, cpus, &own);
}

static bool add_cpus_of_task(int folder, const char *name, void *cpus) {
    (void)folder;
    add_cpus_of_thread(cpus, (pid_t)read_decimal(&name));
    return false;
}

// An OpenMP runtime may bind each thread, the first one too, to a core of its own.
void add_own_cpus(cpu_set_t *cpus) {
    add_cpus_of_thread(cpus, 0);
    scan_folder("/proc/self/task", add_cpus_of_task, cpus);
}

void job_add_cpus(const struct ledger *ledger, cpu_set_t *cpus) {
    FOR_EACH_FOUNDER(founder, ledger) {
        CPU_OR(cpus, cpus, &founder->cpus);
    }
}

static void add_founder(struct ledger *ledger, uint32_t rank) {
    struct process_id self = own_process_id();
    HOLD_LEDGER(ledger);
    bool was_awaited = ledger->awaited_ranks > 0 && !has_had_rank(ledger, rank);
    struct founder *founder = ledger_allocate(ledger, sizeof *founder, NEED_ESSENTIAL);
    if (founder) {
        founder->process = self;
        founder->parent = getppid();
        founder->rank = rank;
        add_cpus_of_thread(&founder->cpus, 0);
        ledger_append(ledger, LIST_FOUNDERS, founder);
    }
    ledger->report_is_stale |=
        (ledger->was_vacated || ledger->report_state != REPORT_DUE) && !ledger->cut_short;
    ledger->ended = false;
    ledger->awaited_ranks -= was_awaited;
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
        ledger->awaited_ranks = key ? (int)placement->local_size : 0;
        ledger->last_start = (uint64_t)time(NULL);
        *created = !key || run_chain_share(chain, key);
        ledger = run_chain_innermost(chain);
    }
    if (ledger && !*created)
        ledger->cpu_before += own_cpu_time();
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

bool run_is_held_by(const struct ledger *ledger, pid_t pid) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (founder->process.pid == pid)
            return true;
    }
    return pid == ledger->first.pid || pid == ledger->supervisor.pid;
}

bool job_has_lost_founder(const struct ledger *ledger) {
    FOR_EACH_FOUNDER(founder, ledger) {
        if (!founder->has_left && !process_is_alive(founder->process) && !founder->has_left)
            return true;
    }
    return false;
}

void run_await_writer(struct ledger *ledger) {
    for (uint64_t start = clock_now();
         ledger->report_state == REPORT_BEING_WRITTEN && clock_now() - start < PATIENCE_FOR_WRITER;
         sleep_for(POLL)) {
        HOLD_LEDGER(ledger);
        if (ledger->report_state == REPORT_BEING_WRITTEN && !process_is_alive(ledger->writer))
            atomic_compare_exchange_strong(&ledger->report_state,
                                           &(enum report_state){REPORT_BEING_WRITTEN}, REPORT_DUE);
    }
}

void job_renew_report(struct ledger *ledger) {
    if (!atomic_exchange(&ledger->report_is_stale, false))
        return;
    run_await_writer(ledger);
    ledger->report_state = REPORT_DUE;
}

// A rank that fails has the launcher kill the others, and then nobody would be the last.
static bool report_early(struct ledger *ledger, bool *killed) {
    uint64_t start = clock_now();
    while (has_founders(ledger) && !ledger->has_reported_early &&
           clock_now() - start < PATIENCE_AFTER_FAILURE)
        sleep_for(POLL);
    if (!has_founders(ledger))
        return false;
    // One early report is enough, but one from before this rank came is not.
    if (!atomic_exchange(&ledger->has_reported_early, true))
        job_renew_report(ledger);
    if (ledger->report_state == REPORT_DUE) {
        ledger->report_is_stale = !ledger->cut_short;
        *killed = true;
    }
    return true;
}

// In the quiet mode, a rank that loads no math library never comes. One that comes late has the run
// report again.
static void await_latecomers(struct ledger *ledger) {
    uint64_t start = clock_now();
    while (!ledger->settings.quiet && ledger->awaited_ranks > 0 && !has_founders(ledger) &&
           clock_now() - start < PATIENCE_FOR_LATECOMERS)
        sleep_for(POLL);
}

bool job_claim_report(struct ledger *ledger) {
    // Under the lock, so that a rank that comes just now knows whether the report will miss it.
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    bool is_last = !has_founders(ledger);
    ledger->was_vacated |= is_last;
    ledger_unlock(ledger, &hold);
    if (is_last)
        job_renew_report(ledger);
    return is_last;
}

bool job_leave(struct ledger *ledger, int *exit_status, bool *killed) {
    struct founder *own = job_founder(ledger);
    if (!own)
        return false;
    atomic_compare_exchange_strong(&ledger->first_failure, &(int){0}, *exit_status);
    // Open MPI's ranks give up by themselves when their launcher is killed.
    own->was_killed = *killed || (*exit_status && own->parent != getppid());
    add_own_cpus(&own->cpus);
    if (!own->has_left)
        members_hand_in_cpu_time(ledger);
    own->has_left = true;
    // The ledger is kept for latecomers from now on.
    ledger->last_start = (uint64_t)time(NULL);
    if (!*exit_status)
        await_latecomers(ledger);
    else if (report_early(ledger, killed))
        return true;
    if (!job_claim_report(ledger))
        return false;

    *exit_status = ledger->first_failure;
    *killed = job_has_lost_founder(ledger);
    FOR_EACH_FOUNDER(founder, ledger) {
        *killed |= founder->was_killed;
    }
    return true;
}
