// Merging runs. The parts of one job ran side by side, and any others one after another.
#include <string.h>

#include "report/offline/loader.h"

#define MERGED_POINTS 128

static const char *if_same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0 ? a : NULL;
}

// Returns whether it is a part of the job that those before it were parts of.
static bool load_job(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    struct profile_job *job = &profile->job;
    const struct json *saved = optional(loader, root, "job", JSON_OBJECT);
    const struct json *ranks = optional(loader, saved, "ranks", JSON_ARRAY);
    const char *id = text_of(loader, saved, "id");
    uint32_t world_size = (uint32_t)number_of(loader, saved, "world_size");
    // A launcher's own run on a host without ranks has none.
    if (!ranks)
        return false;
    const char *launch = text_of(loader, saved, "launch");
    uint32_t launches = (uint32_t)number_of(loader, saved, "launches") ?: 1;
    bool is_same = job->launches && job->world_size == world_size &&
                   strcmp(id ?: "", job->id ?: "") == 0 &&
                   (!launch || !job->launch || if_same(launch, job->launch));
    if (job->launches && !is_same) {
        profile_warn(profile, "several_jobs",
                     "These profiles are of several jobs or launches, so ranks are not checked. "
                     "To check one, merge its profiles alone.");
        job->is_mixed = true;
        job->ranks.count = 0;
    }
    job->id = id;
    job->launches = launches > job->launches ? launches : job->launches;
    job->launch = job->launches > 1 ? NULL : launch ?: job->launch;
    job->world_size = world_size;
    JSON_FOR_EACH(each, ranks) {
        struct profile_rank *rank =
            job->is_mixed ? NULL : arena_allocate(profile->arena, sizeof *rank);
        if (rank && list_push(profile->arena, &job->ranks, rank))
            *rank = (struct profile_rank){
                tally_of(loader, each),
                (uint32_t)number_of(loader, each, "rank"),
                text_of(loader, each, "host"),
                text_of(loader, each, "device"),
                nanoseconds_of(loader, each, "wall_seconds"),
                nanoseconds_of(loader, each, "seconds_at_peak"),
                truth_of(optional(loader, each, "peak_is_estimate", JSON_BOOLEAN))};
    }
    return is_same && !is_first && !job->is_mixed;
}

// `cursor` only moves on, so times must rise.
static flops_t spent_at(struct list points, size_t *cursor, uint64_t time) {
    const struct profile_point *const *at = (const struct profile_point *const *)points.items;
    while (*cursor + 1 < points.count && at[*cursor + 1]->nanoseconds <= time)
        ++*cursor;
    const struct profile_point *before = at[*cursor];
    if (*cursor + 1 == points.count || time < before->nanoseconds)
        return before->flops;
    const struct profile_point *after = at[*cursor + 1];
    return before->flops +
           flops_multiply(after->flops - before->flops, time - before->nanoseconds) /
               (after->nanoseconds - before->nanoseconds);
}

static void add_side_by_side(struct profile *profile, struct list earlier, uint64_t length) {
    struct list own = profile->timeline;
    size_t cursors[2] = {0};
    profile->timeline = (struct list){0};
    for (unsigned i = 0; own.count && i <= MERGED_POINTS; i++) {
        uint64_t time = (uint64_t)((flops_t)length * i / MERGED_POINTS);
        profile_add_point(profile,
                          (struct profile_point){flops_add(spent_at(earlier, &cursors[0], time),
                                                           spent_at(own, &cursors[1], time)),
                                                 time});
    }
}

// If one run has no timeline, the whole has none.
static void load_time(struct loader *loader, const struct json *root, bool is_first,
                      bool is_beside) {
    struct profile *profile = loader->profile;
    const struct json *points = optional(loader, root, "timeline", JSON_ARRAY);
    struct list earlier = profile->timeline;
    struct profile_point start = {flops_add(profile->total.flops, profile->paused_flops),
                                  profile->nanoseconds};
    uint64_t wall = nanoseconds_of(loader, root, "wall_seconds");
    profile->nanoseconds = !is_beside                 ? start.nanoseconds + wall
                           : wall > start.nanoseconds ? wall
                                                      : start.nanoseconds;
    if (!points || !points->first || (!is_first && !earlier.count)) {
        profile->timeline.count = 0;
        return;
    }
    if (is_beside) {
        start = (struct profile_point){0};
        profile->timeline = (struct list){0};
    }
    JSON_FOR_EACH(each, points) {
        profile_add_point(
            profile,
            (struct profile_point){flops_add(start.flops, number_of(loader, each, "flops")),
                                   start.nanoseconds + nanoseconds_of(loader, each, "seconds")});
    }
    if (is_beside)
        add_side_by_side(profile, earlier, profile->nanoseconds);
}

// Budgets add up, unless they are one.
static void load_budget(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    struct profile_budget *budget = &profile->budget;
    const struct json *saved = required(loader, root, "budget", JSON_OBJECT);
    const struct json *limit = optional(loader, saved, "limit", JSON_NUMBER);
    const char *action = text_of(loader, saved, "action");
    const char *name = text_of(loader, saved, "name");
    bool is_shared = if_same(budget->name, name);
    flops_t own =
        flops_add(number_of(loader, root, "total_flops"), number_of(loader, root, "paused_flops"));
    flops_t all = flops_add(own, flops_add(profile->total.flops, profile->paused_flops));
    // Each saw the others as elsewhere, and the latest knew the most.
    flops_t seen = flops_add(number_of(loader, saved, "elsewhere"), own);
    flops_t seen_before = flops_add(budget->elsewhere, all - own);
    seen = seen > seen_before ? seen : seen_before;
    budget->elsewhere = seen > all ? seen - all : 0;
    budget->has_limit =
        limit && (is_first || (budget->has_limit && (is_shared || !(name || budget->name))));
    budget->name = is_first || is_shared ? name : NULL;
    budget->limit = flops_add(is_shared ? 0 : budget->limit, count_of(loader, limit));
    budget->exceeded |= truth_of(required(loader, saved, "exceeded", JSON_BOOLEAN));
    budget->action = is_first ? action : if_same(budget->action, action);
    budget->message = budget->message ?: text_of(loader, saved, "message");
}

// Runs on unlike machines have no one peak.
static void load_machine(struct loader *loader, const struct json *root, bool is_first) {
    struct machine *kept = &loader->profile->machine;
    struct machine machine = machine_read(optional(loader, root, "machine", JSON_OBJECT));
    machine.processor = arena_copy_text(loader->profile->arena, machine.processor);
    machine.measured_with = arena_copy_text(loader->profile->arena, machine.measured_with);
    if (is_first)
        *kept = machine;
    else if (!if_same(kept->processor, machine.processor) || kept->cores != machine.cores ||
             kept->ranks != machine.ranks)
        *kept = (struct machine){0};
}

// If one run's is not known, nor is the whole's.
static void load_cpu_time(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    uint64_t all = nanoseconds_of(loader, root, "cpu_seconds");
    uint64_t in_calls = nanoseconds_of(loader, root, "cpu_seconds_in_calls");
    bool is_known = all && (is_first || profile->cpu_nanoseconds);
    profile->cpu_nanoseconds = is_known ? profile->cpu_nanoseconds + all : 0;
    profile->cpu_nanoseconds_in_calls = is_known ? profile->cpu_nanoseconds_in_calls + in_calls : 0;
}

// Merged runs keep what they have in common.
void load_run(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    load_time(loader, root, is_first, load_job(loader, root, is_first));
    load_budget(loader, root, is_first);
    load_machine(loader, root, is_first);
    uint64_t started_at = (uint64_t)number_of(loader, root, "started_at");
    if (is_first || started_at < profile->started_at)
        profile->started_at = started_at;
    const char *command = text_of(loader, root, "command");
    const char *host = text_of(loader, root, "host");
    profile->command = is_first ? command : if_same(profile->command, command) ?: "several runs";
    profile->host = is_first ? host : if_same(profile->host, host);
    const char *release =
        text_of(loader, root, "counted_by") ?: text_of(loader, root, "tool_version");
    if (release && (!profile->counted_by || strverscmp(release, profile->counted_by) < 0))
        profile->counted_by = release;
    load_cpu_time(loader, root, is_first);
    profile->paused_flops =
        flops_add(profile->paused_flops, number_of(loader, root, "paused_flops"));
    const struct json *steps = optional(loader, root, "steps", JSON_OBJECT);
    profile->steps.count += number_of(loader, steps, "count");
    tally_add(&profile->steps.later,
              (struct tally){number_of(loader, steps, "later_flops"),
                             number_of(loader, steps, "later_count"),
                             nanoseconds_of(loader, steps, "later_seconds")});
    bool complete = truth_of(required(loader, root, "complete", JSON_BOOLEAN));
    profile->complete = complete && (is_first || profile->complete);
    const struct json *status = optional(loader, root, "exit_status", JSON_NUMBER);
    int exit_status = status ? (int)(count_of(loader, status) & 0xff) : -1;
    if (is_first || (profile->exit_status <= 0 && exit_status != 0))
        profile->exit_status = exit_status;
}
