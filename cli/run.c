// flopspy run: starts a program with the preload, and writes the report however the program ends.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/understudy.h"
#include "cli/witness.h"
#include "ledger/members.h"
#include "report/publish/publish.h"
#include "session/cpu_time.h"
#include "session/executable.h"
#include "session/job.h"
#include "session/opening.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

// How often the CPU time of the run's processes is noted.
#define CPU_NOTE_INTERVAL (100 * MILLISECOND)

// getopt_long() returns this plus the setting.
#define SETTING_OPTION 256

static const char usage[] =
    "Usage: flopspy run [options] -- PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program and all that it starts, counts their FLOPs, and reports at the end.\n"
    "\n"
    "  --budget AMOUNT    FLOPs that the run may spend, such as 2T or 1e12\n"
    "  --action ACTION    when a call does not fit: abort (default), exit[:CODE],\n"
    "                     signal[:NAME] or warn\n"
    "  --grace AMOUNT     with signal or warn, abort after this many more\n"
    "  --store STORE      share the budget through redis[s]://HOST:PORT or file:PATH\n"
    "  --name NAME        the budget's name in the store (default: default)\n"
    "  --store-wait SECS  how long a call waits for a store that is lost (default 60)\n"
    "  --metrics FILE     keep live figures there, for Prometheus's textfile collector\n"
    "  -o, --output FILE  save the JSON profile; %p process id, %h host, %j job, %r rank\n"
    "  --report WHERE     stderr (default), a path, or none\n"
    "  --stacks FROM      which calls get a stack: all, none, or those of at least\n"
    "                     this many FLOPs (default 500K)\n"
    "  --progress         keep the rate and the budget on the terminal's last line\n"
    "  --trace            keep the first 100,000 calls, for report --format trace\n"
    "  --gpu-time         measure each site's time on the GPU, through CUPTI\n"
    "  --gpu-peaks LIST   the GPU's peak FLOPs a second, such as 16-bit=989T,fp32=67T\n"
    "\n"
    "Examples:\n"
    "  flopspy run --budget 2T -o profile.json -- ./app\n"
    "  flopspy run --progress --budget 1P --action exit -- python train.py\n";

static int read_options(int argc, char **argv, struct typed_settings *typed, bool *shows_progress) {
    struct option options[SETTING_COUNT + 3] = {{"progress", no_argument, NULL, 'p'},
                                                {"help", no_argument, NULL, 'h'}};
    for (int i = 0, count = 2; i < SETTING_COUNT; i++)
        if (setting_flag(i))
            options[count++] = (struct option){
                setting_flag(i) + strlen("--"),
                setting_is_switch(i) ? no_argument : required_argument, NULL, SETTING_OPTION + i};
    for (int option; (option = next_option(argc, argv, "+:o:h", options, usage));) {
        if (option == 'p') {
            *shows_progress = is_capable_terminal(STDERR_FILENO);
            continue;
        }
        enum setting setting = option == 'o' ? SETTING_OUTPUT : option - SETTING_OPTION;
        typed->text[setting] = optarg ?: "1";
        typed->from_flag[setting] = true;
    }
    if (optind == argc)
        return complain("there is no program to run. Write: flopspy run [options] -- PROGRAM");
    return 0;
}

static bool find_library(char library[PATH_MAX]) {
    static const char *const folders[] = {".", FLOPSPY_LIBDIR_FROM_BINDIR};
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return false;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char candidate[2 * PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s%s/libflopspy.so", (int)(base_name(self) - self),
                 self, folders[i]);
        if (!realpath(candidate, library))
            continue;
        make_preloadable(library);
        return true;
    }
    return false;
}

// Two copies of the library would count every call twice, so any other is dropped.
static void export_preload(struct arena *arena, const char *library) {
    struct text list = {.arena = arena};
    char *others = arena_copy_text(arena, getenv("LD_PRELOAD"));
    for (const char *each; (each = strsep(&others, " :"));)
        if (*each && !starts_with(base_name(each), "libflopspy.so"))
            text_format(&list, "%s:", each);
    text_add(&list, library);
    setenv("LD_PRELOAD", text_string(&list), true);
}

static void export_settings(const struct typed_settings *typed, const struct ledger *ledger) {
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (typed->from_flag[setting])
            setenv(setting_variable(setting), typed->text[setting], true);
    setenv(RUN_VARIABLE, ledger->path, true);
}

static int cannot_start(const char *program, int error) {
    complain("cannot run '%s': %s.%s", program, error_text(error),
             error == ENOENT && !strchr(program, '/')
                 ? " For a program in this folder, write ./ before its name."
                 : "");
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

// Returns the child, or -1 with errno set if the program did not start.
static pid_t start(char **command, struct ledger *ledger, const sigset_t *mask,
                   sighandler_t on_child) {
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        if (ledger && !ledger->is_job)
            ledger->first = own_process_id();
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(command[0], command);
        _exit(write(failure[1], &errno, sizeof errno) < 0);
    }
    int error = errno;
    close(failure[1]);
    if (child > 0 && read(failure[0], &error, sizeof error) > 0) {
        waitpid(child, NULL, 0);
        child = -1;
    }
    close(failure[0]);
    errno = error;
    return child;
}

// All but those that stop this process with its job, and those that mean a fault of its own.
static void signals_to_pass_on(sigset_t *signals) {
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigfillset(signals);
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        sigdelset(signals, kept[i]);
}

// Stops as it would have, but gives the terminal back first.
static void suspend(struct progress *progress) {
    sigset_t only = only_signal(SIGTSTP);
    progress_erase(progress);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

struct outcome {
    int wait_status;
    bool had_control_c; // it reached this process too
};

// Returns whether the child has ended. Others are left alone unless they may be orphans, since a
// shell that became this command may have had children whose CPU time is not the run's.
static bool reap(pid_t child, struct witness *witness, int *child_status) {
    pid_t awaited = adopts_orphans() ? -1 : child;
    bool has_ended = false;
    int status;
    for (pid_t pid; (pid = waitpid(awaited, &status, WNOHANG)) > 0;) {
        if (pid == witness->pid)
            witness->pid = -1;
        if (pid == child)
            *child_status = status;
        has_ended |= pid == child;
    }
    return has_ended;
}

static bool is_pending(int number) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

// A launcher may kill its ranks and not wait for them. The ranks' commands take turns at this.
static void note_cpu_time(struct ledger *ledger) {
    if (clock_now() < ledger->next_cpu_note)
        return;
    ledger->next_cpu_note = clock_now() + CPU_NOTE_INTERVAL;
    members_note_cpu_time(ledger);
}

// `ledger` and `progress` may be NULL.
static struct outcome supervise(pid_t child, const sigset_t *signals, struct ledger *ledger,
                                struct progress *progress) {
    struct timespec interval = {0, progress ? PROGRESS_INTERVAL : CPU_NOTE_INTERVAL};
    struct witness witness = witness_start();
    struct outcome outcome = {0};
    while (!reap(child, &witness, &outcome.wait_status)) {
        siginfo_t info;
        int number = sigtimedwait(signals, &info, &interval);
        if (ledger)
            note_cpu_time(ledger);
        if (progress && number == SIGTSTP)
            suspend(progress);
        if (progress && number == SIGWINCH)
            progress->rows = 0;
        if (progress && (number < 0 || number == SIGWINCH))
            progress_draw(progress);
        if (number < 0 || number == SIGCHLD || number == SIGTSTP)
            continue;
        bool to_group = witness_received(witness, number);
        outcome.had_control_c |= to_group && number == SIGINT;
        if (!(to_group && getpgid(child) == getpgrp()) && info.si_pid != child)
            kill(child, number);
    }
    // The program may have died of it before this process woke.
    outcome.had_control_c |= is_pending(SIGINT) && witness_received(witness, SIGINT);
    witness_end(witness);
    if (progress)
        progress_erase(progress);
    return outcome;
}

// To a run around the launcher, this rank seems to end in good order.
static void tell_outer_runs_of_kill(const struct run_chain *chain) {
    for (int i = 0; i < chain->depth - 1; i++) {
        struct ledger *outer = chain->ledgers[i];
        const struct member *self = members_find(outer, getpid());
        if (self && rank_is_led_by_caller(outer, self->rank))
            outer->job_killed = true;
    }
}

static int finish(struct ledger *ledger, int wait_status) {
    bool killed = WIFSIGNALED(wait_status);
    int status = killed ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    if (!ledger)
        return status;
    // A first process that did not leave when its program was stopped had to be killed.
    if (ledger->cut_short && status == 128 + SIGKILL)
        status = ledger->stop_status;
    struct ending ending = {.exit_status = status, .killed = killed, .console = STDERR_FILENO};
    if (!ledger->is_job)
        members_hand_in_cpu_time(ledger);
    bool reports = !ledger->is_job || job_leave(ledger, &ending.exit_status, &ending.killed);
    bool written = !reports || publish(ledger, ending, resolve_addresses);
    if (status == 0 && ledger->cut_short)
        return ledger->stop_status ?: EXIT_OVER_BUDGET;
    return status == 0 && !written ? EXIT_BAD_USAGE : status;
}

// A shell leaves its loop at Ctrl-C only if its child died of that. This returns if the signal is
// ignored, as it is for a container's first process.
static void die_of_control_c(void) {
    sigset_t only = only_signal(SIGINT);
    raise(SIGINT);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

// `ledger` is the chain's innermost, or NULL if none could be opened.
static int run_program(char **command, const struct run_chain *chain, struct ledger *ledger,
                       bool shows_progress) {
    struct progress *progress =
        ledger && shows_progress ? &(struct progress){.live.ledger = ledger} : NULL;
    sigset_t signals;
    sigset_t mask;
    signals_to_pass_on(&signals);
    if (progress)
        sigaddset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &signals, &mask);
    pid_t child = start(command, ledger, &mask, signal(SIGCHLD, SIG_DFL));
    struct understudy understudy = {-1, -1};
    if (child > 0 && ledger)
        understudy = understudy_start(chain, child);
    struct outcome outcome = {0};
    if (child < 0)
        outcome.wait_status = W_EXITCODE(cannot_start(command[0], errno), 0);
    else
        outcome = supervise(child, &signals, ledger, progress);
    int killer = WIFSIGNALED(outcome.wait_status) ? WTERMSIG(outcome.wait_status) : 0;
    if (killer)
        tell_outer_runs_of_kill(chain);
    // A program that did not start has no report, but the other ranks of its job have.
    bool takes_part = child > 0 || (ledger && ledger->is_job);
    int status = finish(takes_part ? ledger : NULL, outcome.wait_status);
    if (ledger) {
        ledger->ended = !ledger->is_job || !run_is_going(ledger);
        ledger_remove_if_unused(ledger);
    }
    understudy_dismiss(understudy);
    if (killer == SIGINT && outcome.had_control_c)
        die_of_control_c();
    return status;
}

int command_run(int argc, char **argv) {
    static struct settings settings;
    struct typed_settings typed;
    struct problem problem;
    settings_from_environment(&typed);
    bool shows_progress = false;
    if (read_options(argc, argv, &typed, &shows_progress))
        return EXIT_BAD_USAGE;
    if (!settings_parse(&typed, &settings, &problem))
        return complain("%s", problem.message);
    char library[PATH_MAX];
    if (!find_library(library))
        return complain("libflopspy.so is neither beside this command nor in its ../lib. Install "
                        "the two together.");

    struct arena arena = {0};
    struct text command = {.arena = &arena};
    for (int i = optind; i < argc; i++)
        text_add_bytes(&command, argv[i], strlen(argv[i]) + 1);
    struct run_chain chain = {0};
    struct opening opening = {.settings = &settings,
                              .typed = &typed,
                              .command = command.bytes,
                              .command_size = command.length,
                              .say = say,
                              .command_path = realpath("/proc/self/exe", NULL)};
    opening.found = run_chain_find(&chain, true);
    opening.error = errno;
    if (chain.depth)
        run_drop_inherited(&chain, &settings, &typed);

    char path[PATH_MAX];
    const char *obstacle = executable_find(argv[optind], path) ? executable_obstacle(path) : NULL;
    if (obstacle && settings.has_budget)
        return complain("%s %s, so flopspy cannot be loaded into it and the budget cannot be "
                        "enforced. Link it dynamically, or run it without a budget.",
                        argv[optind], obstacle);

    enum opening_result result = run_open(&chain, &opening, &problem);
    if (result == OPENING_REFUSED)
        return complain("%s", problem.message);
    struct ledger *ledger = result == OPENING_DONE ? run_chain_innermost(&chain) : NULL;
    if (ledger) {
        ledger->supervisor = ledger->first;
        export_preload(&arena, library);
        export_settings(&typed, ledger);
    }
    if (ledger && obstacle) {
        struct text warning = {.arena = &arena};
        text_format(&warning,
                    "%s %s, so flopspy cannot be loaded into it and what it computes is "
                    "not counted. Link it dynamically.",
                    argv[optind], obstacle);
        ledger_warn(ledger, "unseen_program", text_string(&warning));
    }
    return run_program(argv + optind, &chain, ledger, shows_progress);
}
