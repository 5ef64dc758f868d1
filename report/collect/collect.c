#include "report/collect/collect.h"

#include "ledger/timeline.h"
#include "report/collect/ranks.h"
#include "report/collect/unseen.h"
#include "session/cpu_time.h"
#include "session/job.h"

#define ROUTINES_NAMED_IN_WARNING 6

static void warn_of_lower_bounds(struct profile *profile) {
    struct text message = {.arena = profile->arena};
    struct map seen = {0};
    int count = 0;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        bool depends_on_data = strcmp(site->routine, DATA_DEPENDENT_LOOP) == 0 ||
                               strcmp(site->routine, DATA_DEPENDENT_CHOICE) == 0;
        if (site->accuracy == ACCURACY_LOWER_BOUND && depends_on_data)
            profile_warn(
                profile, "lower_bound",
                "A compiled loop or branch depends on data, so only the least that it can run is "
                "in the total. Read that as a lower bound, or use a loop of fixed length.");
        else if (site->accuracy == ACCURACY_LOWER_BOUND &&
                 set_add(profile->arena, &seen, site->routine) &&
                 ++count <= ROUTINES_NAMED_IN_WARNING)
            text_format(&message, "%s%s", count > 1 ? ", " : "There is no formula for ",
                        site->routine);
    }
    if (count > ROUTINES_NAMED_IN_WARNING)
        text_format(&message, " and %d more", count - ROUTINES_NAMED_IN_WARNING);
    text_add(&message, ". Only the counted calls seen inside are in the total, so read it as a "
                       "lower bound.");
    if (count)
        profile_warn(profile, "lower_bound", text_string(&message));
}

static void add_recorded_warnings(struct profile *profile, const struct ledger *ledger) {
    struct list warnings = {0};
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_WARNINGS) {
        list_push(profile->arena, &warnings, entry->key);
    }
    for (size_t i = warnings.count; i-- > 0;) {
        const struct warning_key *key = warnings.items[i];
        profile_warn(profile, entry_key(ledger, key->code), entry_key(ledger, key->message));
    }
}

static void add_final_warnings(struct profile *profile, const struct ledger *ledger) {
    if (profile->paused_flops) {
        struct text message = {.arena = profile->arena};
        text_format(&message,
                    "Counting was paused for %s FLOPs. They are not in the total, but they spend "
                    "FLOP_BUDGET.",
                    as_grouped(profile->paused_flops).text);
        profile_warn(profile, "paused", text_string(&message));
    }
    if (!profile->total.calls && !profile->budget.exceeded && !profile->paused_flops)
        profile_warn(
            profile, "no_calls",
            ledger->lists[LIST_LIBRARIES]
                ? "No call was counted, though a math library was loaded. Work done in the "
                  "program's own loops, or element by element, is out of sight."
                : "No call was counted, and no BLAS or LAPACK was found. If the program "
                  "has one statically linked and stripped, link it dynamically or keep "
                  "its symbols. Work done in its own loops is out of sight.");
    warn_of_lower_bounds(profile);
    if (ledger->supply.state == SUPPLY_FAILED)
        profile_warn(profile, "store_lost", ledger->supply.cause);
    if (ledger->detail_lost)
        profile_warn(profile, "detail_lost",
                     "The run's ledger filled up. The total is whole, but some calls have no "
                     "shape, stack or site, and later warnings may be missing. Free space in "
                     "/dev/shm, set FLOPSPY_STACKS=none, or compute on at most 4,096 threads.");
    if (profile->total.flops == FLOPS_MAX)
        profile_warn(profile, "overflow",
                     "The total passed 2^128 and stands at that. Check the sizes of the top site.");
}

// Calls for which no CPU clock was read are taken to keep one thread busy.
static uint64_t cpu_time_in_calls(const struct profile *profile, const struct ledger *ledger) {
    uint64_t elapsed = profile->total.nanoseconds;
    uint64_t in_clocked_calls = ledger->clocked_calls_elapsed;
    uint64_t time =
        ledger->clocked_calls_cpu + (elapsed > in_clocked_calls ? elapsed - in_clocked_calls : 0);
    return time < profile->cpu_nanoseconds ? time : profile->cpu_nanoseconds;
}

static void add_kernels(struct profile *profile, const struct ledger *ledger) {
    profile->kernel_nanoseconds = ledger->kernel_time;
    profile->kernel_nanoseconds_in_graphs = ledger->kernel_time_in_graphs;
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_KERNELS) {
        profile_add_kernel(profile, entry_key(ledger, *(const ledger_ref *)entry->key) ?: "unnamed",
                           *(_Atomic uint64_t *)entry_data(entry));
    }
}

static void add_timeline(struct profile *profile, const struct ledger *ledger) {
    const struct timeline *timeline = ledger_at(ledger, ledger->timeline);
    flops_t spent = flops_add(profile->total.flops, profile->paused_flops);
    if (!timeline)
        return;
    profile_add_point(profile, (struct profile_point){0});
    for (uint32_t i = 0; i < timeline->count && i < TIMELINE_POINTS; i++) {
        struct timeline_point point = timeline->points[i];
        if (point.time - ledger->started < profile->nanoseconds)
            profile_add_point(profile,
                              (struct profile_point){point.flops < spent ? point.flops : spent,
                                                     point.time - ledger->started});
    }
    profile_add_point(profile, (struct profile_point){spent, profile->nanoseconds});
}

// `job` is NULL unless the profile covers all the ranks that founded the run.
static void add_machine(struct profile *profile, const struct ledger *job) {
    struct map ranks = {0};
    uint32_t count = 0;
    LIST_FOR_EACH(struct profile_process, process, profile->processes) {
        count += set_add(profile->arena, &ranks, process->rank);
    }
    profile->machine = machine_describe(profile->arena);
    if (job)
        profile->machine.cores = machine_cores_of_job(job);
    profile->machine.ranks = count ?: 1;
    machine_add_measurement(profile->arena, &profile->machine);
}

static void add_counts(struct profile *profile, const struct ledger *ledger,
                       const struct span *span, resolver *resolve, bool with_events) {
    const struct settings *settings = &ledger->settings;
    char host[80];
    host_name(host, sizeof host);
    profile->host = arena_copy_text(profile->arena, host);
    profile->command = ledger->command;
    profile->started_at = ledger->started_at;
    profile->nanoseconds = (span ? span->end->time : clock_now()) -
                           (span && span->start ? span->start->time : ledger->started);
    profile->budget = (struct profile_budget){
        .limit = settings->budget,
        .has_limit = settings->has_budget,
        .exceeded = ledger->budget_state != BUDGET_OPEN,
        .action = settings->has_budget ? action_name(settings->action) : NULL,
        .message = entry_key(ledger, ledger->budget_message),
        .name = settings->store_name[0] ? settings->store_name : NULL,
        .elsewhere = ledger->supply.elsewhere,
    };
    struct reader reader;
    reader_init(&reader, profile->arena, ledger, span);
    collect_sites(profile, &reader, resolve, with_events);
    profile_finish(profile);
    // A block brings its own.
    if (!span || !span->start)
        add_recorded_warnings(profile, ledger);
}

void profile_glimpse(struct profile *profile, const struct ledger *ledger, resolver *resolve) {
    add_counts(profile, ledger, NULL, resolve, false);
}

void profile_collect(struct profile *profile, struct ledger *ledger, const struct span *span,
                     resolver *resolve) {
    // These are known only for the whole run.
    if (!span) {
        // Only `flopspy run` notes the clocks of ranks before they are killed.
        bool is_lost = !ledger->supervisor.pid && job_has_lost_founder(ledger);
        profile->cpu_nanoseconds = is_lost ? 0 : members_cpu_time(ledger);
        add_kernels(profile, ledger);
    }
    add_counts(profile, ledger, span, resolve, ledger->settings.trace || (span && span->is_traced));
    profile->cpu_nanoseconds_in_calls = cpu_time_in_calls(profile, ledger);
    if (!span)
        add_timeline(profile, ledger);
    if (profile->sites.count)
        add_machine(profile, !span && ledger->is_job ? ledger : NULL);
    if (!span)
        ranks_collect(profile, ledger);
    add_final_warnings(profile, ledger);
    if (!span)
        unseen_collect(profile, ledger, resolve);
    unseen_advise(profile, ledger, span);
}
