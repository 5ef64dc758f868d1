// The library's start in a process, and the two hooks that it exports.
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "interpose/backend/backend.h"
#include "interpose/backend/claims.h"
#include "interpose/bind/brief_lock.h"
#include "interpose/bind/fork_gate.h"
#include "interpose/charge/account.h"
#include "interpose/charge/cpu_time.h"
#include "interpose/charge/marks.h"
#include "interpose/charge/regions.h"
#include "interpose/join/join.h"
#include "interpose/join/wake.h"
#include "interpose/process/api/api.h"
#include "interpose/process/copies.h"
#include "interpose/process/hooks/hooks.h"
#include "interpose/process/imports.h"
#include "interpose/process/pointers.h"
#include "interpose/process/providers.h"
#include "interpose/process/reach.h"
#include "interpose/state/console.h"
#include "interpose/state/environment.h"
#include "interpose/state/run.h"

// What pthread_atfork() calls. That itself would make the symbol one that must be found.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void),
                      void *library);
__attribute__((weak, visibility("default"))) const char *gnu_get_libc_version(void);

static void before_fork(void) {
    if (!run.has_withdrawn)
        run_expect_process();
    fork_gate_close();
}

static void after_fork_in_child(void) {
    KEEP_ERRNO();
    fork_gate_open_in_child();
    brief_lock_after_fork_in_child();
    accounts_after_fork_in_child();
    cpu_time_after_fork_in_child();
    marks_after_fork_in_child();
    if (!run.has_withdrawn) {
        wake_after_fork_in_child();
        run_after_fork_in_child();
        regions_after_fork_in_child();
    }
}

// Registered before any other, so it runs after them all, and after the libraries' destructors.
static void at_exit(int status, void *unused) {
    (void)unused;
    if (!run.chain.depth || run.has_withdrawn)
        return;
    // If flushing raises SIGPIPE, that must end the process as it would have, but after the report.
    sigset_t pipe = only_signal(SIGPIPE);
    sigset_t before;
    sigprocmask(SIG_BLOCK, &pipe, &before);
    console_flush_program();
    run_finish(status, false);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

// For a C library that flopspy cannot work with. Inside a run, the parent has warned of musl. If
// inlined, its large frame would cost every process page faults.
__attribute__((noinline)) static void stand_aside(const char *why) {
    static const char refused[] = "flopspy: the budget cannot be enforced, so it is not started.\n";
    struct settings settings = {0};
    struct typed_settings typed;
    struct problem problem;
    settings_from_environment(&typed);
    settings_parse(&typed, &settings, &problem);
    if (settings.quiet || environment_find(environ, RUN_VARIABLE))
        return;
    (void)!write(STDERR_FILENO, why, strlen(why));
    if (settings.has_budget) {
        (void)!write(STDERR_FILENO, refused, sizeof refused - 1);
        _exit(EXIT_BAD_USAGE);
    }
}

// Returns whether the process's libraries are to be watched.
static bool start(void) {
    bool is_glibc = gnu_get_libc_version;
    enum reach reach =
        !is_glibc || settings_turn_on(SETTING_DEBUG) ? REACHES_MATH : process_reach();
    if (reach != REACHES_MATH && wake_needs_math())
        return false;
    pointers_fill_in();
    if (!is_glibc) {
        stand_aside(
            "flopspy: this program uses musl, so it is not counted. Build it with glibc.\n");
        return false;
    }
    if (is_later_copy())
        return false;
    if (!imports_load_glibc_parts()) {
        stand_aside("flopspy: glibc's libdl.so.2 or libpthread.so.0 is missing, so this program is "
                    "not counted. Install them.\n");
        return false;
    }
    if (reach == REACHES_NOTHING && wake_passes_by())
        return false;
    backends_prepare();
    system_prepare();
    imports_bind_hooked();
    console_init();
    environment_init();
    __register_atfork(before_fork, fork_gate_open_in_parent, after_fork_in_child, NULL);
    on_exit(at_exit, NULL);
    wake_or_sleep();
    return true;
}

static bool start_and_scan(void) {
    static _Atomic bool has_started;
    static _Atomic bool is_active;
    if (!atomic_exchange(&has_started, true)) {
        KEEP_ERRNO();
        is_active = start();
    }
    if (is_active)
        providers_scan();
    return is_active;
}

__attribute__((constructor)) static void construct(void) {
    if (!start_and_scan())
        return;
    imports_bypass_thread_sanitizer();
    if (run.is_catching_up)
        TELL_BACKENDS(started_late);
    run.starting_up = run.is_catching_up = false;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The _init of nearly every object calls this profiling hook if something defines it: after the
// object is relocated, and before its constructors. That may be before this library's own.
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
    // An object that needs nothing may be initialised even before libc.
    if (environ || !run.starting_up)
        start_and_scan();
}

// Programs built with GCC's AddressSanitizer refuse to start if another library is loaded first.
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
