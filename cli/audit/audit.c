// flopspy audit: a run under Valgrind, whose report also has the FLOPs that were executed.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/audit/executed.h"
#include "cli/audit/valgrind.h"
#include "cli/cli.h"
#include "cli/decode/instruction.h"
#include "cli/run.h"
#include "report/model/outside.h"
#include "report/model/verdict.h"
#include "report/render/terminal.h"
#include "session/executable.h"
#include "settings/launcher.h"

// Less than one part in this many is not worth a warning.
#define NEGLIGIBLE 100

static const char usage[] =
    "Usage: flopspy audit [options] -- PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program and all that it starts under Valgrind, and reports the FLOPs that\n"
    "they executed, by function and line, beside the counted ones. That is 20 to 100\n"
    "times slower, and a BLAS far more, so give it a small input.\n"
    "\n"
    "  -o, --output FILE  save the JSON profile\n"
    "  --report WHERE     stderr (default), a path, or none\n"
    "\n"
    "Examples:\n"
    "  flopspy audit -- ./app\n"
    "  flopspy audit -o profile.json -- python fit.py\n";

struct audit {
    struct observer observer;
    struct arena arena;
    struct folder folder;
    bool is_on_terminal;
};

// "No call was counted" would blame the program for calls that it had no chance to make.
static void warn_of_hindrance(struct profile *profile, const char *message) {
    profile_drop_warnings(profile, "no_calls");
    profile_warn(profile, "audit_gap", message);
}

// Returns whether the log has the complaint. Processes that make the same one share a warning.
static bool warn_of_complaint(struct audit *audit, struct profile *profile, const char *log,
                              bool explain(struct text *message, const char *log)) {
    struct text message = {.arena = &audit->arena};
    if (!explain(&message, log))
        return false;
    warn_of_hindrance(profile, text_string(&message));
    return true;
}

static void warn_of_processes(struct audit *audit, struct profile *profile, size_t broken_dumps) {
    struct text failure = {.arena = &audit->arena};
    size_t lost = 0;
    bool ended_by_valgrind = false;
    bool is_running = false;
    LIST_FOR_EACH(struct audited_process, process, audit->folder.processes) {
        const char *log = folder_log(&audit->folder, process);
        warn_of_complaint(audit, profile, log, valgrind_explain_instruction);
        warn_of_complaint(audit, profile, log, valgrind_explain_refusal);
        if (warn_of_complaint(audit, profile, log, valgrind_explain_unreadable)) {
            ended_by_valgrind = true;
            continue;
        }
        if (!process->has_ended && !failure.length)
            valgrind_explain_failure(&failure, log);
        lost += !process->has_ended;
        is_running |= !process->has_ended && process_is_alive(process->id);
    }
    struct text message = {.arena = &audit->arena};
    if (lost)
        text_format(&message,
                    "The audit lacks what %zu process%s executed: Valgrind writes that down as a "
                    "process ends, %s.%s",
                    lost, lost > 1 ? "es" : "",
                    is_running ? "so have the program wait for all that it starts"
                               : "and cannot after SIGKILL",
                    text_string(&failure));
    else if (!audit->folder.processes.count)
        warn_of_hindrance(profile, "Valgrind did not start the program, so nothing was audited. "
                                   "Its own message says why.");
    else if (broken_dumps || (!audit->folder.dumps.count && !ended_by_valgrind))
        text_add(&message, "The audit lacks some of what was executed, since Valgrind did not "
                           "write it all down. See that TMPDIR has room.");
    if (message.length)
        profile_warn(profile, "audit_gap", text_string(&message));
}

static void warn_of_split(const struct executed *executed, struct profile *profile) {
    struct text message = {.arena = executed->arena};
    if (executed->shared_out > executed->flops / NEGLIGIBLE)
        text_format(&message,
                    "%s%% of the executed FLOPs were in code that ran both inside and outside "
                    "counted calls. Their sum is exact, but their split is an estimate.",
                    as_percent(executed->shared_out, executed->flops).text);
    else if (!executed->has_calls && executed->flops && tally_sum(profile->libraries).calls)
        text_add(&message, "The audit could not tell what ran inside counted calls, and shows it "
                           "all as outside. Install libflopspy.so without stripping its symbols.");
    if (message.length)
        profile_warn(profile, "audit_gap", text_string(&message));
}

static void amend(struct amendment *self, struct profile *profile) {
    struct audit *audit = (struct audit *)self;
    struct executed executed = {.arena = &audit->arena};
    size_t broken_dumps = 0;
    if (audit->is_on_terminal)
        say("the program has ended. Reading the instructions that it ran...");
    folder_await(&audit->folder);
    LIST_FOR_EACH(struct saved_dump, dump, audit->folder.dumps) {
        broken_dumps += !executed_add_dump(&executed, dump);
    }
    executed_hand_in(&executed, profile);
    profile_forget_times(profile);
    warn_of_processes(audit, profile, broken_dumps);
    if (!profile_warning(profile, "audit_gap"))
        warn_of_split(&executed, profile);
    profile_sort_outside(profile);
    profile_judge_unseen(profile);
}

static void poll_folder(struct observer *self, struct ledger *ledger) {
    (void)ledger;
    folder_poll(&((struct audit *)self)->folder);
}

static void remove_folder(struct observer *self) {
    folder_remove(&((struct audit *)self)->folder);
}

static void set(struct typed_settings *typed, enum setting setting, const char *text) {
    typed->text[setting] = text;
    typed->from_flag[setting] = true;
}

// Returns zero, or the exit status.
static int check(const char *program) {
    char path[PATH_MAX];
    struct placement placement;
    if (!program)
        return complain("there is no program to audit. Write: flopspy audit [options] -- PROGRAM");
    if (why_no_decoder)
        return complain("%s", why_no_decoder);
    if (!executable_find("valgrind", path))
        return complain("an audit needs Valgrind, which is not on the PATH. Install the package "
                        "valgrind, with apt, dnf or conda.");
    if (launcher_placement(&placement))
        return complain("an audit must see all of a job's ranks. Put it before the launcher: "
                        "flopspy audit -- mpirun ...");
    if (!executable_find(program, path) || access(path, X_OK) != 0)
        return cannot_start(program,
                            strchr(program, '/') && access(program, F_OK) == 0 ? EACCES : ENOENT);
    return 0;
}

int command_audit(int argc, char **argv) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"report", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static struct audit audit = {.observer = {{amend}, poll_folder, remove_folder}};
    struct typed_settings typed;
    settings_from_environment(&typed);
    for (int option; (option = next_option(argc, argv, "+:o:h", options, usage));)
        set(&typed, option == 'o' ? SETTING_OUTPUT : SETTING_REPORT, optarg);
    int status = check(argv[optind]);
    if (status)
        return status;
    int error = folder_create(&audit.folder, &audit.arena);
    if (error)
        return complain("cannot make %s: %s. Set TMPDIR to a folder for temporary files.",
                        audit.folder.path, error_text(error));
    // That turns the hot path off. It returns by a way that callgrind takes for another call.
    set(&typed, SETTING_STACKS, "all");
    // Valgrind runs one thread at a time, so one that spins only holds the others up.
    setenv("OMP_WAIT_POLICY", "passive", false);
    setenv("OPENBLAS_THREAD_TIMEOUT", "4", false);
    audit.is_on_terminal = is_capable_terminal(STDERR_FILENO);
    if (audit.is_on_terminal)
        say("auditing under Valgrind, at least 20 times slower. Ctrl-C reports what has run.");
    struct supervision supervision = {
        .command = valgrind_command(&audit.arena, audit.folder.path, argv + optind),
        .observer = &audit.observer,
        .shows_progress = audit.is_on_terminal,
        .is_emulated = true,
    };
    status = run_program(argv + optind, &typed, supervision);
    folder_remove(&audit.folder); // if the run was refused
    return status;
}
