#include "interpose/charge/stop.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/charge/ending.h"
#include "interpose/state/console.h"
#include "interpose/state/run.h"
#include "ledger/threads.h"

// How long a program's first process gets to leave by itself before it is killed.
#define LEADER_PATIENCE (3 * SECOND)
// How long a stop may take, report included, before the others stop waiting for it.
#define STOPPER_PATIENCE (90 * SECOND)
#define POLL (5 * MILLISECOND)

// An exit status, or minus a signal's number.
static int status_for(const struct ledger *ledger) {
    return ledger->settings.action == ACTION_EXIT ? ledger->settings.exit_code : -SIGABRT;
}

static int as_exit_status(int status) {
    return status < 0 ? 128 - status : status;
}

// Runs none of the program's handlers: they might compute, wait for workers, or carry on.
_Noreturn static void die(int status) {
    run_leave();
    if (status < 0) {
        sigset_t only = only_signal(-status);
        sigaction(-status, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(-status);
    }
    _exit(as_exit_status(status));
}

_Noreturn static void follow_stop(struct ledger *ledger, const struct member *member) {
    block_signals();
    for (uint64_t waited = 0; member->state != PROGRAM_STOPPED && waited < STOPPER_PATIENCE;
         waited += POLL)
        sleep_for(POLL);
    // Whoever dies first takes the stopper along if that is a thread of this process, so the
    // stopper must have let go of the lock under which it ends the others.
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    ledger_unlock(ledger, &hold);
    console_flush_program();
    die(member->stop_status);
}

void stop_if_program_stopped(void) {
    for (int i = 0; i < run.chain.depth; i++)
        if (run.members[i] && run.members[i]->state != PROGRAM_RUNNING && getpid() == run.pid)
            follow_stop(run.chain.ledgers[i], run.members[i]);
}

void stop_begin(int index) {
    struct ledger *ledger = run.chain.ledgers[index];
    block_signals();
    for (int i = index; i < run.chain.depth; i++) {
        run.chain.ledgers[i]->stop_status = as_exit_status(status_for(ledger));
        run.chain.ledgers[i]->cut_short = true;
    }
    struct member *member = run.members[index];
    if (member && !program_begin_stop(ledger, member, status_for(ledger)))
        follow_stop(ledger, member);
    console_flush_program();
}

// The first process leaves when it next waits for a child, or exits. It cannot notice this
// worker's end while the worker lives, so another process stays behind to see that it does.
static void leave_watchdog(pid_t leader) {
    struct process_id watched = {.pid = leader, .pid_namespace = own_pid_namespace()};
    pid_t parent;
    process_describe(leader, &watched.start_time, &parent);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0)
        return;
    close_descriptors_from(0);
    for (uint64_t waited = 0; process_is_alive(watched) && waited < 2 * LEADER_PATIENCE;
         waited += POLL) {
        if (waited == LEADER_PATIENCE)
            kill(leader, SIGKILL);
        sleep_for(POLL);
    }
    for (int i = 0; i < run.chain.depth; i++)
        ledger_remove_if_unused(run.chain.ledgers[i]);
    syscall(SYS_exit_group, 0);
}

_Noreturn void stop_finish(int index) {
    struct ledger *ledger = run.chain.ledgers[index];
    struct member *member = run.members[index];
    int status = status_for(ledger);
    threads_wait_for_calls(ledger);
    for (int i = run.chain.depth - 1; i >= 0; i--) {
        const struct member *first = members_find(ledger, run.chain.ledgers[i]->first.pid);
        // The launcher is about to kill the other ranks.
        bool is_job = run.chain.ledgers[i]->is_job;
        if (is_job ? !run.chain.ledgers[i]->supervisor.pid
                   : run.is_first[i] || (member && first && first->program == member->program))
            run_publish(i, as_exit_status(status), true);
    }
    if (member) {
        pid_t leader = member->role == ROLE_LEADER ? 0 : program_leader(ledger, member);
        if (leader)
            leave_watchdog(leader);
        program_finish_stop(ledger, member);
    }
    die(status);
}
