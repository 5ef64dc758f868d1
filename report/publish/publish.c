#include "report/publish/publish.h"

#include <errno.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/output.h"
#include "ledger/processes.h"
#include "ledger/supply.h"
#include "report/collect/collect.h"
#include "report/render/formats.h"
#include "session/job.h"
#include "settings/destination.h"

// How long processes get to end that are still there at the run's end. They may have been killed a
// moment ago, or be waiting for a pipe to close.
#define PATIENCE_FOR_STRAGGLERS (200 * MILLISECOND)
#define POLL (2 * MILLISECOND)

static void say(struct arena *arena, int console, const char *before, const char *path,
                const char *after) {
    struct text line = {.arena = arena};
    text_format(&line, "%s%s%s", before, path, after);
    text_say(text_string(&line), console);
}

const char *run_path(struct arena *arena, const struct ledger *ledger, const char *pattern) {
    const struct rank_key *lowest = job_lowest_rank(ledger);
    struct number_text rank = as_integer(lowest ? lowest->rank : 0);
    struct path_fields fields = {ledger->first.pid, lowest ? entry_key(ledger, lowest->job) : NULL,
                                 lowest ? rank.text : NULL};
    char *path = arena_allocate(arena, PATH_MAX);
    return path && destination_expand(pattern, fields, path) ? path : NULL;
}

static bool succeeded(struct arena *arena, int error, const char *path, int console) {
    struct text why = {.arena = arena};
    if (error) {
        text_format(&why, ": %s.", error_text(error));
        say(arena, console, "cannot write ", path, text_string(&why));
    }
    return !error;
}

static bool save_report(const struct text *text, const struct ledger *ledger, int console) {
    const char *pattern = ledger->settings.report_pattern;
    const char *path = run_path(text->arena, ledger, pattern);
    return succeeded(text->arena, path ? text_save(text, path) : ENAMETOOLONG, path ?: pattern,
                     console);
}

static bool save_profile(struct text *text, struct ledger *ledger, const struct profile *profile,
                         struct ending ending) {
    const struct settings *settings = &ledger->settings;
    const char *named = run_path(text->arena, ledger, settings->output_pattern);
    if (!named)
        return succeeded(text->arena, ENAMETOOLONG, settings->output_pattern, ending.console);
    bool is_file = !path_is_stream(named);
    bool is_empty = !profile->total.calls && !profile->budget.exceeded && !profile->paused_flops;
    struct stat status;
    if (is_empty && ending.keep_profile_if_empty && is_file && path_status(named, &status) &&
        status.st_size > 0) {
        if (settings->report != REPORT_NONE)
            say(text->arena, ending.console, "nothing was counted, so ", named,
                " is left as it was.");
        return true;
    }
    const struct profile_job *job = &profile->job;
    uint32_t lowest = job->ranks.count ? ((struct profile_rank *)job->ranks.items[0])->number : 0;
    // A rank that came late has the run report again, perhaps under another name. The earlier
    // profile stays for as long as it can, since the launcher may kill this process at any moment.
    const char *earlier = entry_key(ledger, ledger->saved_profile);
    if (earlier && lowest != ledger->saved_rank)
        unlink(earlier); // or it would be taken for another host's
    format_json(text, profile, &(struct format_options){0});
    const char *path = named;
    bool is_part = is_file && job->ranks.count && job->ranks.count != job->world_size;
    int error = is_part ? part_save(text, job, &path) : text_save(text, path);
    if (!error && earlier && lowest == ledger->saved_rank && strcmp(earlier, path) != 0)
        unlink(earlier);
    if (!error && is_file && ledger->is_job) {
        ledger->saved_profile = intern_text(ledger, path);
        ledger->saved_rank = lowest;
    }
    if (!error && path != named && settings->report != REPORT_NONE)
        say(text->arena, ending.console,
            "other ranks have taken the profile's name, so this host's is ", path, ".");
    return succeeded(text->arena, error, path, ending.console);
}

static bool write_both(struct ledger *ledger, const struct profile *profile, struct ending ending) {
    const struct settings *settings = &ledger->settings;
    struct format_options options = {.style = style_for(-1), .most_rows = DEFAULT_MOST_ROWS};
    struct text text = {.arena = profile->arena};
    bool saved = !settings->output_pattern[0] || save_profile(&text, ledger, profile, ending);
    if (settings->report == REPORT_FILE) {
        text.length = 0;
        format_text(&text, profile, &options);
        saved &= save_report(&text, ledger, ending.console);
    }
    // What could not be saved is at least shown.
    if (settings->report == REPORT_STDERR || !saved) {
        text.length = 0;
        options.style = style_for(ending.console);
        options.budget_message_seen = ledger->budget_message_seen;
        format_text(&text, profile, &options);
        static char no_memory[] = "flopspy: there is no memory left to write the report.\n";
        if (profile->arena->exhausted)
            text = (struct text){.bytes = no_memory, .length = sizeof no_memory - 1};
        text_write(&text, ending.console);
    }
    return saved;
}

static bool has_stragglers(struct ledger *ledger) {
    // Then others are expected to be there, or there will be another report.
    if (ledger->budget_state == BUDGET_STOPPED || ledger->report_is_stale ||
        (ledger->job_killed && ledger->is_job))
        return false;
    // In this order: a newcomer takes its seat before it stops counting as starting.
    for (uint64_t start = clock_now(); ledger->starting > 0 || members_at_work(ledger) > 0;
         sleep_for(POLL)) {
        if (clock_now() - start > PATIENCE_FOR_STRAGGLERS)
            return !ledger->report_is_stale &&
                   (run_has_newcomer(ledger) || members_at_work(ledger) > 0);
    }
    return false;
}

static bool try_to_be_writer(struct ledger *ledger) {
    struct process_id self = own_process_id();
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    bool is_due = ledger->report_state == REPORT_DUE;
    if (is_due) {
        ledger->writer = self;
        ledger->report_state = REPORT_BEING_WRITTEN;
    }
    ledger_unlock(ledger, &hold);
    return is_due;
}

// A rank that fails reports at once. If the others are then killed, there may be nothing to add.
static bool has_news(struct ledger *ledger, struct ending ending) {
    return !ending.killed || !ledger->calls_when_cut_off || ledger->cut_short ||
           ledger->calls_when_cut_off != 1 + spending_of_run(ledger, false).calls;
}

bool publish(struct ledger *ledger, struct ending ending, resolver *resolve) {
    // The caller may be about to end the writer's process, or to have it killed.
    while (!try_to_be_writer(ledger)) {
        run_await_writer(ledger);
        if (ledger->report_state != REPORT_DUE)
            return true;
    }
    bool written = true;
    bool is_wanted =
        (ledger->settings.report != REPORT_NONE || ledger->settings.output_pattern[0]) &&
        has_news(ledger, ending);
    // Before the counts are read, so that no call falls between them and the warning.
    bool is_still_running = is_wanted && has_stragglers(ledger);
    if (!ledger->report_is_stale)
        supply_settle(ledger);
    if (is_wanted) {
        struct arena arena = {0};
        struct profile profile;
        profile_init(&profile, &arena);
        profile_collect(&profile, ledger, NULL, resolve);
        if (is_still_running)
            profile_warn(&profile, "still_running",
                         "Some of the run's processes outlived its first one. What they do later "
                         "is held to the budget, but is not in this total. Wait for them before "
                         "exiting.");
        profile.exit_status = ending.exit_status;
        profile.complete = !ending.killed && !ledger->cut_short && !ledger->job_killed &&
                           !ranks_were_killed(ledger, ending.exit_status != 0);
        if (ending.amendment)
            ending.amendment->apply(ending.amendment, &profile);
        written = write_both(ledger, &profile, ending);
        ledger->calls_when_cut_off = profile.complete ? 0 : 1 + (uint64_t)profile.total.calls;
        arena_release(&arena);
    }
    ledger->report_state = REPORT_WRITTEN;
    return written;
}
