// One run's shared state: a file that all its processes map. docs/architecture.md gives the
// reasons.
//
// After the header comes an arena that only grows. Its parts refer to each other by offset, and
// each is published by one store, so a process may be killed at any moment.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/system.h"
#include "settings/settings.h"

#define LEDGER_MAGIC "flopspy"
#define LEDGER_VERSION 3
#define LEDGER_PATH_SIZE 256
#define EVENT_PAGES 200

// An offset into the ledger. Zero is none.
typedef uint32_t ledger_ref;

// Each part of a list begins with the offset of the one before it.
enum ledger_list {
    LIST_THREADS,
    LIST_MEMBERS,
    LIST_TEXTS,
    LIST_MODULES,
    LIST_LIBRARIES,
    LIST_ROUTINES,
    LIST_STACKS,
    LIST_SITES,
    LIST_WARNINGS,
    LIST_NOTICES,
    LIST_KERNELS,
    LIST_PROCESSES,
    LIST_REGIONS,
    LIST_LAYERS,
    LIST_CONTEXTS,
    LIST_VISITS,
    LIST_SCOPES,
    LIST_RANKS,
    LIST_RANK_WORK,
    LIST_FOUNDERS,
    LIST_SAMPLES,
    LIST_LINKS, // the file's other names
    LIST_COUNT
};

// Detail stops being recorded first, so that there is always room for what the total needs.
enum ledger_need { NEED_DETAIL, NEED_SITE, NEED_ESSENTIAL };

enum budget_state { BUDGET_OPEN, BUDGET_CROSSED, BUDGET_STOPPED };
enum report_state { REPORT_DUE, REPORT_BEING_WRITTEN, REPORT_WRITTEN };

// See supply.h. The amounts are guarded by the lock.
struct supply {
    flops_t granted;      // what the run may spend in all
    flops_t elsewhere;    // spent by other runs, or leased to them
    flops_t crossed_at;   // what was granted when the budget was crossed
    flops_t waiting_call; // the FLOPs of the largest that waits for more, or zero
    flops_t denied_call;  // of one that the whole budget cannot pay, or zero
    _Atomic enum supply_state { SUPPLY_STARTING, SUPPLY_READY, SUPPLY_FAILED } state;
    _Atomic uint32_t requests;
    _Atomic uint32_t answers;
    _Atomic uint32_t settlings_asked;
    _Atomic uint32_t settlings_done;
    struct process_id companion;
    char cause[640]; // a sentence to go with a refusal
    char doubt[64];
    bool is_new_budget;
};

// See samples.h.
struct sampling {
    _Atomic enum sample_method method; // SAMPLE_AUTO, which is zero, if the run is not sampled
    _Atomic ledger_ref obstacle;       // a line that says why not
    _Atomic uint32_t places;
    _Atomic uint64_t nanoseconds_in_calls;
};

struct ledger {
    char magic[8];
    uint32_t version;
    uint32_t size;

    struct process_id first;      // the run reports when this process ends
    struct process_id supervisor; // `flopspy run`, which then writes the report; or none
    _Atomic int starting;         // processes on their way in, between fork or exec and joining
    _Atomic uint64_t last_start;  // when the latest of them set out, in seconds since 1970
    _Atomic enum report_state report_state;
    struct process_id writer; // of the report, meanwhile
    _Atomic bool ended;
    _Atomic bool cut_short;             // a budget stopped a part of the run
    _Atomic bool job_killed;            // a rank was killed, or had its launcher kill the others
    _Atomic bool detail_lost;           // the arena was full
    _Atomic bool has_generated_kernels; // whose calls are counted
    _Atomic int stop_status;            // the exit status that the stop gave a program
    uint64_t started;                   // on the monotonic clock
    uid_t owner;
    struct file_id first_stderr;
    uint64_t started_at; // in seconds since 1970
    int opener_launcher; // 1 + that of the rank that opened it, or zero
    _Atomic bool coverage_said;
    _Atomic bool has_inner_runs;
    bool is_private;  // opened by an import, with nothing asked of it: only workers join
    bool is_for_pool; // opened by a quiet process that had loaded no math library

    bool is_job;      // its ranks found each other; see job.h
    bool was_vacated; // at some time all its founders had left; guarded by the lock
    _Atomic bool has_reported_early;
    _Atomic bool report_is_stale;
    _Atomic int awaited_ranks;
    _Atomic int first_failure;   // the first exit status of a founder that was not zero
    uint64_t calls_when_cut_off; // 1 + those in the last report, if that was incomplete

    // See members_cpu_time().
    _Atomic uint64_t cpu_before; // what the first process, or the founders, had used beforehand
    _Atomic uint64_t cpu_of_departed;
    _Atomic uint64_t cpu_noted;
    _Atomic uint64_t next_cpu_note;

    // Of the calls whose CPU time was measured; see interpose/charge/cpu_time.h.
    _Atomic uint64_t clocked_calls_cpu;
    _Atomic uint64_t clocked_calls_elapsed;
    _Atomic uint64_t kernel_time; // on GPUs, if that is measured
    _Atomic uint64_t kernel_time_in_graphs;

    _Alignas(CACHE_LINE) pthread_mutex_t lock; // guards the rest of this block
    flops_t taken;                             // FLOPs spent or out on lease
    _Atomic enum budget_state budget_state;
    uint32_t used;
    uint32_t backed; // how much of the arena is known to have memory behind it
    uint32_t thread_count;
    uint64_t program_count;
    uint32_t member_count;

    _Alignas(CACHE_LINE) _Atomic ledger_ref lists[LIST_COUNT];
    _Atomic ledger_ref index; // the root of the interned entries
    ledger_ref spare_thread;
    ledger_ref saved_profile; // its path
    uint32_t saved_rank;      // its lowest
    ledger_ref timeline;
    _Atomic uint64_t next_point_time;
    _Atomic ledger_ref budget_message;
    _Atomic bool budget_message_seen; // it went to the run's own standard error

    _Alignas(CACHE_LINE) _Atomic uint32_t named_processes;
    _Atomic uint32_t region_count;
    _Atomic uint64_t scopes_opened;
    _Atomic uint64_t event_count;
    _Atomic ledger_ref event_pages[EVENT_PAGES];

    _Alignas(CACHE_LINE) struct sampling sampling;

    _Alignas(CACHE_LINE) char path[LEDGER_PATH_SIZE];
    char parent_path[LEDGER_PATH_SIZE];
    char command[1024];
    struct supply supply;
    struct settings settings;
    uint64_t seal; // a hash of those
};

// A quiet launcher may make a pool's locks and never compute. Its programs are then runs of their
// own.
static inline bool ledger_is_for_workers_only(const struct ledger *ledger) {
    return ledger->is_for_pool && !ledger->lists[LIST_LIBRARIES] && !ledger->lists[LIST_SITES];
}

static inline void *ledger_at(const struct ledger *ledger, ledger_ref ref) {
    return ref && ref < ledger->size ? (char *)ledger + ref : NULL;
}

static inline ledger_ref ledger_ref_of(const struct ledger *ledger, const void *part) {
    return (ledger_ref)((const char *)part - (const char *)ledger);
}

// The part that was added before `part`.
static inline void *ledger_previous(const struct ledger *ledger, const void *part) {
    ledger_ref previous = *(const ledger_ref *)part;
    return previous < ledger_ref_of(ledger, part) ? ledger_at(ledger, previous) : NULL;
}

#define LEDGER_FOR_EACH(type, part, ledger, list) \
    for (type *part = ledger_at(ledger, (ledger)->lists[list]); part; \
         part = ledger_previous(ledger, part))

// Lays a new ledger out in an empty file, or maps an existing one. NULL with errno on failure.
struct ledger *ledger_format(int file);
struct ledger *ledger_map(int file);
void ledger_set_settings(struct ledger *ledger, const struct settings *settings);

// Signals wait while the lock is held, so that no handler can jump out with it.
struct ledger_hold {
    sigset_t signals;
};
void ledger_lock(struct ledger *ledger, struct ledger_hold *hold);
void ledger_unlock(struct ledger *ledger, const struct ledger_hold *hold);

// Zeroed memory on its own cache lines, or NULL. Needs the lock, as does ledger_append().
void *ledger_allocate(struct ledger *ledger, size_t size, enum ledger_need need);
void ledger_append(struct ledger *ledger, enum ledger_list list, void *part);

// Mutexes that the kernel releases when their holder dies.
void robust_init(pthread_mutex_t *mutex);
void robust_lock(pthread_mutex_t *mutex);
bool robust_try_lock(pthread_mutex_t *mutex);
bool robust_is_held(const pthread_mutex_t *mutex);
