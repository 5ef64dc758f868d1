#include "session/opening.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ledger/supply.h"
#include "session/command.h"
#include "session/job.h"

#define DESCRIBE(problem, ...) snprintf((problem)->message, sizeof(problem)->message, __VA_ARGS__)

static enum opening_result fail(const struct opening *opening, int error, struct problem *problem) {
    bool has_budget = opening->settings->has_budget;
    const char *outcome = !has_budget ? "The program runs without a report of its own"
                          : opening->has_begun
                              ? "The program goes on, and no budget is enforced"
                              : "The budget cannot be enforced, so the program is not started";
    if (error == ELOOP)
        DESCRIBE(problem, "runs are nested more than %d deep. %s. Set fewer budgets and outputs.",
                 MAX_RUN_DEPTH, outcome);
    else
        DESCRIBE(problem,
                 "cannot create the run's ledger in /dev/shm or /tmp: %s. %s. Make room in one of "
                 "them, and check ulimit -f and -v.",
                 error_text(error), outcome);
    if (has_budget && !opening->has_begun)
        return OPENING_REFUSED;
    opening->say(problem->message);
    return OPENING_FAILED;
}

bool adopts_orphans(void) {
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

bool budget_covers_part(const struct settings *settings, const struct placement *placement,
                        struct problem *note) {
    char of_all[32] = "";
    if (placement->world_size != UNKNOWN_WORLD_SIZE)
        snprintf(of_all, sizeof of_all, ", of the job's %u", placement->world_size);
    DESCRIBE(note,
             "this budget covers only the ranks on this host%s. For one budget across hosts, use "
             "--store.",
             of_all);
    return settings->has_budget && !settings->store_name[0] &&
           placement->local_size != placement->world_size;
}

static void say_what_budget_covers(const struct opening *opening, const struct placement *placement,
                                   struct problem *note) {
    const struct settings *settings = opening->settings;
    if (placement && budget_covers_part(settings, placement, note)) {
        opening->say(note->message);
    } else if (!placement && opening->found == RUN_ELSEWHERE && !settings->store_name[0]) {
        opening->say("this budget covers only this process and its descendants. The run that "
                     "started it is on another host. For one budget across hosts, use --store.");
    }
    if (settings->has_grace && settings->action != ACTION_SIGNAL && settings->action != ACTION_WARN)
        opening->say("the grace has no effect: it needs the action signal or warn.");
}

// Not if it is inside a rank, whose run it would otherwise take for its own.
static bool founds_job(const struct run_chain *chain, const struct placement *placement) {
    for (int i = 0; i < chain->depth; i++) {
        const struct ledger *outer = chain->ledgers[i];
        if (outer->opener_launcher == placement->launcher + 1)
            return false;
    }
    return true;
}

static bool await_companion(struct ledger *ledger, const struct opening *opening, bool starts_it,
                            struct problem *problem) {
    struct supply *supply = &ledger->supply;
    struct command_run run = {opening->command_path, COMPANION_SUBCOMMAND, ledger->path, -1, -1};
    bool is_there = !starts_it || (run.path && !opening->adopts_orphans && command_succeeds(&run));
    uint64_t since = clock_now();
    for (uint32_t answers;
         is_there && (answers = supply->answers, supply->state == SUPPLY_STARTING);)
        is_there = supply_await(ledger, answers, since);
    if (supply->state == SUPPLY_STARTING) {
        struct ledger_hold hold;
        ledger_lock(ledger, &hold);
        supply_fail(ledger,
                    opening->adopts_orphans
                        ? "A store and metrics need a process of their own, which this program "
                          "would adopt and might wait for. Start it with: flopspy run -- PROGRAM."
                        : "A store and metrics need the flopspy command, which cannot be run. "
                          "Install it beside libflopspy.so.");
        ledger_unlock(ledger, &hold);
    }
    // A program that has begun is as one whose store is lost later: its budget acts at the next
    // call.
    if (supply->state == SUPPLY_FAILED && opening->has_begun) {
        opening->say(supply->cause);
        return true;
    }
    if (supply->state == SUPPLY_FAILED) {
        DESCRIBE(problem, "%s The program is not started.", supply->cause);
        return false;
    }
    if (starts_it && supply->is_new_budget) {
        DESCRIBE(problem, "the budget '%s' was not in %s, so it begins now.",
                 ledger->settings.store_name, ledger->settings.store.shown);
        opening->say(problem->message);
    }
    if (starts_it && *supply->doubt) {
        DESCRIBE(problem, STORE_DOUBT, supply->doubt);
        opening->say(problem->message);
    }
    return true;
}

static bool differs_from_first_rank(const struct settings *own, const struct settings *first) {
    return own->fingerprints[SETTING_OUTPUT] != first->fingerprints[SETTING_OUTPUT] ||
           own->action != first->action || own->grace != first->grace;
}

bool run_drop_inherited(const struct run_chain *chain, struct settings *settings,
                        const struct typed_settings *typed) {
    settings_drop_inherited(settings, typed, &run_chain_innermost(chain)->settings);
    // One budget must not be charged twice.
    for (int i = 0; i < chain->depth; i++) {
        const struct settings *outer = &chain->ledgers[i]->settings;
        if (strcmp(settings->store_name, outer->store_name) == 0 &&
            store_address_equal(&settings->store, &outer->store))
            settings->store_name[0] = '\0';
    }
    settings->has_budget = settings->has_own_limit || settings->store_name[0];
    return settings->has_budget || settings->output_pattern[0] || settings->metrics_pattern[0];
}

enum opening_result run_open(struct run_chain *chain, const struct opening *opening,
                             struct problem *problem) {
    const struct settings *settings = opening->settings;
    bool loses_budget = opening->found == RUN_UNREACHABLE && settings->has_budget &&
                        !opening->typed->from_flag[SETTING_BUDGET];
    if (loses_budget) {
        DESCRIBE(
            problem, "cannot open the ledger of the run that this program belongs to: %s. %s",
            opening->error == EPROTO ? "it is damaged, or of another version of flopspy"
                                     : error_text(opening->error),
            opening->has_begun
                ? "The program has begun, so it goes on, outside that run's total and budget."
                : "Its budget cannot be enforced, so the program is not started. For a new run "
                  "with a fresh budget, unset " RUN_VARIABLE ".");
        if (!opening->has_begun)
            return OPENING_REFUSED;
        opening->say(problem->message);
    }
    if (!settings_check_paths(settings, opening->typed, problem))
        return OPENING_REFUSED;
    struct placement placement;
    bool is_rank = launcher_placement(&placement);
    bool is_job = is_rank && !opening->is_private && founds_job(chain, &placement);
    bool created = true;
    struct ledger *ledger =
        is_job ? job_join(chain, &placement, settings, opening->command, opening->command_size,
                          &created)
               : run_chain_extend(chain, settings, opening->command, opening->command_size);
    if (!ledger)
        return fail(opening, errno, problem);
    ledger->is_private = opening->is_private;
    ledger->is_for_pool = opening->is_for_pool && !is_job;
    ledger->opener_launcher = is_rank ? placement.launcher + 1 : 0;
    rank_note_opener(ledger);
    if (needs_companion(&ledger->settings) && !await_companion(ledger, opening, created, problem)) {
        ledger->ended = true;
        ledger_remove_if_unused(ledger);
        chain->depth--;
        return OPENING_REFUSED;
    }
    if (!created && differs_from_first_rank(settings, &ledger->settings))
        opening->say("this host's ranks are one run, with the output, action and grace of the "
                     "first of them. Give them all the same.");
    if (opening->found == RUN_UNREACHABLE)
        ledger_warn(ledger, "detached",
                    "The run that this program belongs to could not be reached, so this report "
                    "covers only this program and its descendants.");
    if (is_job && placement.local_size != placement.world_size)
        ledger->coverage_said = true;
    if (settings->has_budget && created)
        say_what_budget_covers(opening, is_job ? &placement : NULL, problem);
    return OPENING_DONE;
}
