#include "ledger/opening.h"

#include <errno.h>
#include <stdio.h>

#include "ledger/launcher.h"
#include "ledger/records.h"

#define DESCRIBE(problem, ...) snprintf((problem)->message, sizeof(problem)->message, __VA_ARGS__)

static enum opening_result fail(const struct opening *opening, int error, struct problem *problem) {
    bool has_budget = opening->settings->has_budget;
    const char *outcome = has_budget
                              ? "The budget cannot be enforced, so the program is not started"
                              : "The program runs without a report of its own";
    if (error == ELOOP)
        DESCRIBE(problem, "runs are nested more than %d deep. %s. Set fewer budgets and outputs.",
                 MAX_RUN_DEPTH, outcome);
    else
        DESCRIBE(problem,
                 "cannot create the run's ledger in /dev/shm or /tmp: %s. %s. Make room in one of "
                 "them, and check ulimit -f and -v.",
                 error_text(error), outcome);
    if (has_budget)
        return OPENING_REFUSED;
    opening->say(problem->message);
    return OPENING_FAILED;
}

static void say_what_budget_covers(const struct opening *opening, struct problem *note) {
    const struct settings *settings = opening->settings;
    const char *ranks = launcher_world_size();
    if (opening->found == RUN_ELSEWHERE) {
        opening->say("this budget covers only this process and its descendants. The run that "
                     "started it is on another host.");
    } else if (opening->found == RUN_NONE && ranks && strcmp(ranks, "1") != 0) {
        DESCRIBE(note,
                 "this budget covers only rank %.20s of %.20s. For one budget on this host, "
                 "start the launcher itself under flopspy.",
                 launcher_rank(), ranks);
        opening->say(note->message);
    }
    if (settings->has_grace && settings->action != ACTION_SIGNAL && settings->action != ACTION_WARN)
        opening->say("the grace has no effect: it needs the action signal or warn.");
}

enum opening_result run_open(struct run_chain *chain, const struct opening *opening,
                             struct problem *problem) {
    const struct settings *settings = opening->settings;
    if (opening->found == RUN_UNREACHABLE && settings->has_budget &&
        !opening->typed->from_flag[SETTING_BUDGET]) {
        DESCRIBE(problem,
                 "cannot open the ledger of the run that this program belongs to: %s. Its budget "
                 "cannot be enforced, so the program is not started. For a new run with a fresh "
                 "budget, unset " RUN_VARIABLE ".",
                 error_text(opening->error));
        return OPENING_REFUSED;
    }
    if (!settings_check_paths(settings, opening->typed, problem))
        return OPENING_REFUSED;
    struct ledger *ledger =
        run_chain_extend(chain, settings, opening->command, opening->command_size);
    if (!ledger)
        return fail(opening, errno, problem);
    if (opening->found == RUN_UNREACHABLE)
        ledger_warn(ledger, "detached",
                    "The run that this program belongs to could not be reached, so this report "
                    "covers only this program and its descendants.");
    if (settings->has_budget)
        say_what_budget_covers(opening, problem);
    return OPENING_DONE;
}
