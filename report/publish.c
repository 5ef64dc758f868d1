#include "report/publish.h"

#include <errno.h>

#include "ledger/destination.h"
#include "ledger/job.h"
#include "ledger/supply.h"
#include "report/collect.h"
#include "report/formats.h"
#include "report/output.h"

// Another thread may be about to end the process while the report is being written.
#define LONGEST_WAIT_FOR_WRITER (60 * SECOND)

static void say(struct arena *arena, int console, const char *before, const char *path,
                const char *after) {
    struct text line = {.arena = arena};
    text_format(&line, "%s%s%s", before, path, after);
    text_say(text_string(&line), console);
}

// The hosts of a job often share a folder. A name that the user has not made its own gets the rank.
static bool may_collide(const struct ledger *ledger, const char *pattern,
                        const struct rank_key *lowest) {
    return ledger->is_job && lowest && (lowest->rank || ledger->is_remote) &&
           !strstr(pattern, "%r") && !strstr(pattern, "%h") && !destination_is_stream(pattern);
}

const char *run_path(struct arena *arena, const struct ledger *ledger, const char *pattern) {
    const struct rank_key *lowest = job_lowest_rank(ledger);
    struct number_text rank = as_integer(lowest ? lowest->rank : 0);
    struct path_fields fields = {ledger->first.pid, lowest ? entry_key(ledger, lowest->job) : NULL,
                                 lowest ? rank.text : NULL};
    char *path = arena_allocate(arena, PATH_MAX);
    if (!path || !destination_expand(pattern, fields, path))
        return NULL;
    if (!may_collide(ledger, pattern, lowest))
        return path;
    const char *dot = strrchr(base_name(path) + 1, '.') ?: path + strlen(path);
    struct text own = {.arena = arena};
    text_format(&own, "%.*s.rank%s%s", (int)(dot - path), path, rank.text, dot);
    return own.bytes;
}

static bool save(const struct text *text, const struct ledger *ledger, const char *pattern,
                 bool keep_existing, int console) {
    const char *path = run_path(text->arena, ledger, pattern);
    int error = path ? 0 : text->arena->exhausted ? ENOMEM : ENAMETOOLONG;
    struct stat status;
    if (!error && keep_existing && !destination_is_stream(path) && path_status(path, &status) &&
        status.st_size > 0) {
        if (ledger->settings.report != REPORT_NONE)
            say(text->arena, console, "nothing was counted, so ", path, " is left as it was.");
        return true;
    }
    if ((error = error ?: text_save(text, path))) {
        struct text why = {.arena = text->arena};
        text_format(&why, ": %s.", error_text(error));
        say(text->arena, console, "cannot write ", path ?: pattern, text_string(&why));
    }
    return !error;
}

static bool write_both(const struct ledger *ledger, const struct profile *profile,
                       struct ending ending) {
    const struct settings *settings = &ledger->settings;
    struct format_options options = {.style = style_for(-1), .most_rows = DEFAULT_MOST_ROWS};
    struct text text = {.arena = profile->arena};
    bool saved = true;
    if (settings->output_pattern[0]) {
        format_json(&text, profile, &(struct format_options){0});
        bool empty = !profile->total.calls && !profile->budget.exceeded && !profile->paused_flops;
        saved = save(&text, ledger, settings->output_pattern, empty && ending.keep_profile_if_empty,
                     ending.console);
    }
    if (settings->report == REPORT_FILE) {
        text.length = 0;
        format_text(&text, profile, &options);
        saved &= save(&text, ledger, settings->report_pattern, false, ending.console);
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
