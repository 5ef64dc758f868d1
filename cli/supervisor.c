#include "cli/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/sample/sampler.h"
#include "cli/understudy.h"
#include "cli/witness.h"
#include "ledger/members.h"
#include "session/cpu_time.h"
#include "session/job.h"
#include "session/opening.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

// How often the CPU time of the run's processes is noted.
#define CPU_NOTE_INTERVAL (100 * MILLISECOND)

int cannot_start(const char *program, int error) {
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
        if (WIFSTOPPED(status)) {
            sampler_note_stop(pid, status);
            continue;
        }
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

// `progress` may be NULL.
static struct outcome attend(pid_t child, const sigset_t *signals,
                             const struct supervision *supervision, struct progress *progress) {
    uint64_t interval = progress ? PROGRESS_INTERVAL : CPU_NOTE_INTERVAL;
    struct witness witness = witness_start();
    struct outcome outcome = {0};
    while (!reap(child, &witness, &outcome.wait_status)) {
        siginfo_t info;
        int number = sampler_wait(child, signals, &info, interval);
        if (supervision->ledger)
            note_cpu_time(supervision->ledger);
        if (supervision->observer)
            supervision->observer->poll(supervision->observer, supervision->ledger);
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
    sampler_finish();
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

static int finish(struct ledger *ledger, int wait_status, struct observer *observer) {
    bool killed = WIFSIGNALED(wait_status);
    int status = killed ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
    if (!ledger)
        return status;
    // A first process that did not leave when its program was stopped had to be killed.
    if (ledger->cut_short && status == 128 + SIGKILL)
        status = ledger->stop_status;
    struct ending ending = {.exit_status = status,
                            .killed = killed,
                            .console = STDERR_FILENO,
                            .amendment = observer ? &observer->amendment : NULL};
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

int supervise(const struct supervision *supervision) {
    char **command = supervision->command;
    const struct run_chain *chain = supervision->chain;
    struct ledger *ledger = supervision->ledger;
    struct progress *progress =
        ledger && supervision->shows_progress ? &(struct progress){.live.ledger = ledger} : NULL;
    sigset_t signals;
    sigset_t mask;
    signals_to_pass_on(&signals);
    if (progress)
        sigaddset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &signals, &mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    if (ledger && !supervision->is_emulated)
        sampler_open(ledger);
    pid_t child = start(command, ledger, &mask, on_child);
    struct understudy understudy = {-1, -1};
    if (child > 0 && ledger)
        understudy = understudy_start(chain, child);
    struct outcome outcome = {0};
    if (child < 0)
        outcome.wait_status = W_EXITCODE(cannot_start(command[0], errno), 0);
    else
        outcome = attend(child, &signals, supervision, progress);
    int killer = WIFSIGNALED(outcome.wait_status) ? WTERMSIG(outcome.wait_status) : 0;
    if (killer)
        tell_outer_runs_of_kill(chain);
    // A program that did not start has no report, but the other ranks of its job have.
    bool takes_part = child > 0 || (ledger && ledger->is_job);
    int status = finish(takes_part ? ledger : NULL, outcome.wait_status, supervision->observer);
    if (ledger) {
        ledger->ended = !ledger->is_job || !run_is_going(ledger);
        ledger_remove_if_unused(ledger);
    }
    understudy_dismiss(understudy);
    if (supervision->observer)
        supervision->observer->end(supervision->observer);
    if (killer == SIGINT && outcome.had_control_c)
        die_of_control_c();
    return status;
}
