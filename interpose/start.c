// The library's start in a process, and the two hooks that it exports.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "interpose/account.h"
#include "interpose/api/api.h"
#include "interpose/bind/brief_lock.h"
#include "interpose/bind/fork_gate.h"
#include "interpose/console.h"
#include "interpose/cpu_time.h"
#include "interpose/cuda/cuda.h"
#include "interpose/environment.h"
#include "interpose/providers.h"
#include "interpose/run.h"
#include "interpose/system/system.h"

static void before_fork(void) {
    run_expect_process();
    fork_gate_close();
}

static void after_fork_in_child(void) {
    int error = errno;
    fork_gate_open_in_child();
    brief_lock_after_fork_in_child();
    accounts_after_fork_in_child();
    cpu_time_after_fork_in_child();
    run_after_fork_in_child();
    context_after_fork_in_child();
    errno = error;
}

// Registered before any other, so it runs after them all, and after the libraries' destructors.
static void at_exit(int status, void *unused) {
    (void)unused;
    // If flushing raises SIGPIPE, that must end the process as it would have, but after the report.
    sigset_t pipe;
    sigset_t before;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &pipe, &before);
    if (run.chain.depth)
        console_flush_program();
    run_finish(status);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void start_once(void) {
    static _Atomic bool started;
    if (!atomic_exchange(&started, true)) {
        int error = errno;
        console_init();
        environment_init();
        pthread_atfork(before_fork, fork_gate_open_in_parent, after_fork_in_child);
        on_exit(at_exit, NULL);
        run_start();
        errno = error;
    }
    providers_scan();
}

__attribute__((constructor)) static void construct(void) {
    start_once();
    bypass_thread_sanitizer();
    if (run.is_catching_up)
        cuda_warn_if_started();
    run.starting_up = run.is_catching_up = false;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The _init of nearly every object calls this profiling hook if something defines it: after the
// object is relocated, and before its constructors. That may be before this library's own.
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
    // An object that needs nothing may be initialised even before libc.
    if (environ || !run.starting_up)
        start_once();
}

// Programs built with GCC's AddressSanitizer refuse to start if another library is loaded first.
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
