#include "report/publish.h"

#include <errno.h>
#include <unistd.h>

#include "ledger/destination.h"
#include "ledger/job.h"
#include "ledger/supply.h"
#include "report/collect.h"
#include "report/formats.h"
#include "report/output.h"
#include "report/part_file.h"

// Another thread may be about to end the process while the report is being written.
#define LONGEST_WAIT_FOR_WRITER (60 * SECOND)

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
    bool is_file = !destination_is_stream(named);
    bool is_empty = !profile->total.calls && !profile->budget.exceeded && !profile->paused_flops;
    struct stat status;
    if (is_empty && ending.keep_profile_if_empty && is_file && path_status(named, &status) &&
        status.st_size > 0) {
        if (settings->report != REPORT_NONE)
            say(text->arena, ending.console, "nothing was counted, so ", named,
                " is left as it was.");
        return true;
    }
    // A rank that came late has the run report again, perhaps under another name.
    if (ledger->saved_profile)
        unlink(entry_key(ledger, ledger->saved_profile));
    format_json(text, profile, &(struct format_options){0});
    const struct profile_job *job = &profile->job;
    const char *path = named;
    bool is_part = is_file && job->ranks.count && job->ranks.count < job->world_size;
    int error = is_part ? part_save(text, job, &path) : text_save(text, path);
    if (!error && is_file && ledger->is_job)
        ledger->saved_profile = intern_text(ledger, path);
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

bool publish(struct ledger *ledger, struct ending ending, resolver *resolve) {
    enum report_state due = REPORT_DUE;
    if (!atomic_compare_exchange_strong(&ledger->report_state, &due, REPORT_BEING_WRITTEN)) {
        uint64_t start = clock_now();
        while (ledger->report_state != REPORT_WRITTEN &&
               clock_now() - start < LONGEST_WAIT_FOR_WRITER)
            sleep_for(2 * MILLISECOND);
        return true;
    }
    bool written = true;
    if (!ledger->report_is_stale)
        supply_settle(ledger);
    if (ledger->settings.report != REPORT_NONE || ledger->settings.output_pattern[0]) {
        struct arena arena = {0};
        struct profile profile;
        profile_init(&profile, &arena);
        profile_collect(&profile, ledger, NULL, resolve);
        profile.exit_status = ending.exit_status;
        profile.complete = !ending.killed && !ledger->cut_short;
        written = write_both(ledger, &profile, ending);
        arena_release(&arena);
    }
    ledger->report_state = REPORT_WRITTEN;
    return written;
}
