#include "interpose/run.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "interpose/account.h"
#include "interpose/bind/bind.h"
#include "interpose/console.h"
#include "interpose/environment.h"
#include "interpose/site/resolve.h"
#include "interpose/stop.h"
#include "ledger/command_line.h"
#include "ledger/job.h"
#include "ledger/opening.h"
#include "report/publish.h"

// Set by the Python package, for as long as it takes to open the library.
#define IMPORT_VARIABLE "FLOPSPY_IMPORTING"

#define LONGEST_COMMAND_KEPT 200

struct run run = {.starting_up = true};

static struct typed_settings typed;
static struct settings settings;
static struct problem problem;
static bool settings_are_good;
static bool awake;
static bool has_unseen_parent; // this is the fork of a process that was still quiet
static char command[4096];
static size_t command_size;

// For this process's forks, which cannot read its seat: by then that may have a new holder.
static enum member_role roles[MAX_RUN_DEPTH];
static struct heritage legacies[MAX_RUN_DEPTH];

static _Atomic ledger_ref records[MAX_RUN_DEPTH];

static bool has(const char *text, size_t size, const char *part) {
    return memmem(text, size, part, strlen(part));
}

enum member_role role_of_command(const char *text, size_t size) {
    if (has(text, size, "resource_tracker import main") ||
        has(text, size, "semaphore_tracker import main"))
        return ROLE_HELPER;
    if (has(text, size, "--multiprocessing-fork") ||
        has(text, size, "from multiprocessing.forkserver") ||
        has(text, size, "loky.backend.popen_loky_posix"))
        return ROLE_WORKER;
    return ROLE_LEADER;
}

// These end once the program that they serve has ended, and not before.
static bool is_attendant(const char *name) {
    static const char *const names[] = {
        "orted", "prte", "prted", "hydra_pmi_proxy", "torch_shm_manager", "tee"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static enum member_role own_role(void) {
    return is_attendant(base_name(command)) ? ROLE_HELPER : role_of_command(command, command_size);
}

static void keep_seats(void *unused) {
    (void)unused;
    for (int i = 0; i < run.chain.depth; i++)
        if (run.members[i])
            member_outlive_thread(run.members[i]);
}

// The thread that holds the seats may end first, as when main() calls pthread_exit().
static void watch_this_thread(void) {
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, keep_seats) == 0;
    if (has_key)
        pthread_setspecific(key, &run);
}

// A run that was opened around a launcher learns only now that it is one host of several.
static void say_if_one_host_of_several(struct ledger *ledger) {
    struct placement placement;
    struct problem note;
    if (launcher_placement(&placement) && placement.local_size &&
        ledger->opener_launcher != placement.launcher + 1 &&
        budget_covers_part(&ledger->settings, &placement, &note) &&
        !atomic_exchange(&ledger->coverage_said, true))
        console_say(note.message);
}

static void take_seat(int index) {
    struct ledger *ledger = run.chain.ledgers[index];
    run.is_first[index] = ledger->is_job
                              ? job_founder(ledger) != NULL
                              : ledger->first.pid == run.pid && process_is_alive(ledger->first) &&
                                    ledger->first.pid_namespace == own_pid_namespace();
    say_if_one_host_of_several(ledger);
    enum member_role role = run.is_first[index] ? ROLE_LEADER : own_role();
    struct heritage heritage =
        heritage_of(ledger, role == ROLE_WORKER ? members_find_parent(ledger) : NULL);
    heritage.rank = rank_note(ledger, role == ROLE_LEADER);
    struct member *member = member_join(ledger, role, &heritage);
    run.members[index] = member;
    watch_this_thread();
    roles[index] = role;
    legacies[index] = heritage_of(ledger, member);
    // Its parent has been stopped already, and would never tell it to leave.
    if (member && role == ROLE_WORKER && !heritage.program &&
        ledger->budget_state == BUDGET_STOPPED) {
        program_begin_stop(ledger, member, EXIT_OVER_BUDGET);
        program_finish_stop(ledger, member);
    }
    if (run.is_first[index] && !ledger->is_private)
        console_keep_copy();
}

static enum run_search join(bool ask_ancestors) {
    run.pid = getpid();
    enum run_search found = run_chain_find(&run.chain, ask_ancestors);
    int error = errno;
    command_size = read_small_file("/proc/self/cmdline", command, sizeof command);
    if (!command_size)
        command_size = (size_t)snprintf(command, sizeof command, "%s", program_invocation_name) + 1;
    for (int i = 0; i < run.chain.depth; i++) {
        take_seat(i);
        if (found == RUN_FOUND_BY_VARIABLE)
            members_arrived(run.chain.ledgers[i]);
    }
    stop_if_program_stopped();
    errno = error;
    return found;
}

_Noreturn void run_refuse_to_start(const char *message) {
    console_say(message);
    for (int i = 0; i < run.chain.depth; i++)
        if (run.is_first[i] && !run.chain.ledgers[i]->supervisor.pid)
            run.chain.ledgers[i]->ended = true;
    run_leave();
    _exit(EXIT_BAD_USAGE);
}

// A descendant that cannot reach its run, as after a change of user, may not reach its files
// either.
static void give_up_inherited_paths(void) {
    if (settings.has_budget || settings_check_paths(&settings, &typed, &problem))
        return;
    settings.output_pattern[0] = settings.metrics_pattern[0] = problem.message[0] = '\0';
    settings.report = REPORT_STDERR;
}

static void open_run(enum run_search found) {
    int error = errno;
    if (found == RUN_UNREACHABLE)
        give_up_inherited_paths();
    struct arena arena = {0};
    struct opening opening = {
        .settings = &settings,
        .typed = &typed,
        .found = found,
        .error = error,
        .command = command,
        .command_size = command_size,
        .say = console_say,
        .command_path = needs_companion(&settings) ? command_path(&arena) : NULL,
        .adopts_orphans = needs_companion(&settings) && adopts_orphans(),
        .is_private = run.is_imported && !settings.has_budget && !settings.output_pattern[0] &&
                      !needs_companion(&settings) && settings.report == REPORT_NONE};
    enum opening_result result = run_open(&run.chain, &opening, &problem);
    arena_release(&arena);
    if (result == OPENING_REFUSED && !run.is_imported)
        run_refuse_to_start(problem.message);
    if (result == OPENING_DONE)
        take_seat(run.chain.depth - 1);
}

void run_wake(void) {
    if (awake)
        return;
    awake = true;
    if (!settings_are_good && run.is_imported)
        return;
    if (!settings_are_good)
        run_refuse_to_start(problem.message);
    enum run_search found = run.chain.depth ? RUN_FOUND_BY_VARIABLE : join(true);
    struct ledger *outer = run_chain_innermost(&run.chain);
    if (!outer || run_drop_inherited(&run.chain, &settings, &typed))
        open_run(found);
    if (!outer && settings.quiet && (has_unseen_parent || own_role() == ROLE_WORKER))
        run_warn("detached",
                 "This worker loaded a math library that its parent had not, so its count and its "
                 "budget are its own. Load the library before starting workers, or unset "
                 "FLOPSPY_QUIET.");
    // A process whose environment was scrubbed follows its run.
    run.stacks_from =
        (outer && !typed.text[SETTING_STACKS] ? &outer->settings : &settings)->stacks_from;
    if (run.chain.depth && !run_chain_innermost(&run.chain)->is_private)
        environment_pass_on(run_chain_innermost(&run.chain)->path);
}

static void wake(void *unused) {
    (void)unused;
    run_wake();
}

void run_wake_now(void) {
    int error = errno;
    if (!awake)
        bind_with_objects(wake, NULL);
    errno = error;
}

void run_start(void) {
    settings_from_environment(&typed);
    settings_are_good = settings_parse(&typed, &settings, &problem);
    run.is_imported = environment_find(environ, IMPORT_VARIABLE);
    if (run.is_imported) {
        run.starting_up = settings.quiet = false;
        run.is_catching_up = true;
        environment_prepare_preload();
        if (!settings.fingerprints[SETTING_REPORT])
            settings.report = REPORT_NONE;
    }
    // The command opens runs of its own, and computes nothing.
    if (!settings.quiet && strcmp(program_invocation_short_name, "flopspy") != 0)
        run_wake();
    else if (environment_find(environ, RUN_VARIABLE))
        join(false);
}

bool run_has_budget(void) {
    for (int i = 0; i < run.chain.depth; i++)
        if (run.chain.ledgers[i]->settings.has_budget)
            return true;
    return false;
}

const char *run_problem(void) {
    return *problem.message ? problem.message : "the run's ledger is full. Free space in /dev/shm.";
}

const struct lineage *run_lineage(int index) {
    static const struct lineage unknown;
    return run.members[index] ? &run.members[index]->lineage : &unknown;
}

ledger_ref run_process(int index, bool insists) {
    struct ledger *ledger = run.chain.ledgers[index];
    const struct process_key *known = entry_key(ledger, records[index]);
    if (known && (known->pid || !insists))
        return records[index];
    char line[LONGEST_COMMAND_KEPT];
    command_join(line, sizeof line, command, command_size);
    records[index] = process_record(ledger, run_lineage(index), line, insists);
    if (run.members[index])
        rank_note_work(ledger, run.members[index]->rank, records[index]);
    if (known)
        accounts_forget_sites();
    return records[index];
}

void run_warn(const char *code, const char *format, ...) {
    int error = errno;
    char line[1024] = "warning: ";
    char *message = line + strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    bool urgent = false;
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        urgent |= ledger_warn(ledger, code, message) && ledger->settings.has_budget;
    }
    if (urgent)
        console_say(line);
    errno = error;
}

void run_expect_process(void) {
    for (int i = 0; i < run.chain.depth; i++)
        members_expect(run.chain.ledgers[i]);
}

void run_after_fork_in_child(void) {
    run.pid = getpid();
    console_drop_copy();
    for (int i = 0; i < run.chain.depth; i++) {
        run.is_first[i] = false;
        run.members[i] = member_join(run.chain.ledgers[i],
                                     roles[i] == ROLE_LEADER ? ROLE_FORK : roles[i], &legacies[i]);
        legacies[i] = heritage_of(run.chain.ledgers[i], run.members[i]);
        records[i] = 0;
        members_arrived(run.chain.ledgers[i]);
        watch_this_thread();
    }
    has_unseen_parent = !run.chain.depth;
    stop_if_program_stopped();
}

static void write_report(struct ledger *ledger, int exit_status, bool killed) {
    // A quiet run that was opened for workers may have found nothing.
    if (ledger->settings.quiet && !ledger->lists[LIST_LIBRARIES] && !ledger->lists[LIST_WARNINGS])
        ledger->report_state = REPORT_WRITTEN;
    struct ending ending = {.exit_status = exit_status,
                            .killed = killed,
                            .keep_profile_if_empty = true,
                            .console = console_descriptor()};
    publish(ledger, ending, resolve_through_command);
    ledger->ended = !ledger->report_is_stale;
}

void run_publish(int index, int exit_status, bool killed) {
    struct ledger *ledger = run.chain.ledgers[index];
    if (ledger->is_job || !process_is_alive(ledger->supervisor))
        write_report(ledger, exit_status, killed);
}

void run_abort_job(int exit_status) {
    for (int i = run.chain.depth - 1; i >= 0; i--) {
        struct ledger *ledger = run.chain.ledgers[i];
        ledger->job_killed = true;
        if (run.members[i] && rank_takes_run_along(ledger, run.members[i]->rank)) {
            job_renew_report(ledger);
            write_report(ledger, exit_status & 0xff, true);
        }
    }
}

void run_leave(void) {
    for (int i = 0; i < run.chain.depth; i++) {
        if (run.members[i])
            member_leave(run.chain.ledgers[i], run.members[i]);
        ledger_remove_if_unused(run.chain.ledgers[i]);
    }
}

void run_finish(int exit_status) {
    if (!run.chain.depth || getpid() != run.pid)
        return;
    stop_if_program_stopped();
    for (int i = run.chain.depth - 1; i >= 0; i--) {
        struct ledger *ledger = run.chain.ledgers[i];
        int status = exit_status & 0xff;
        bool killed = false;
        // The last rank must not find this one still at work.
        if (run.is_first[i] && ledger->is_job && run.members[i])
            member_leave(ledger, run.members[i]);
        if (run.is_first[i] && (!ledger->is_job || job_leave(ledger, &status, &killed)))
            run_publish(i, status, killed);
    }
    run_leave();
}
