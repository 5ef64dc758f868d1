#include "interpose/process/hooks/child.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "interpose/backends/blas/libraries.h"
#include "interpose/charge/measure.h"
#include "interpose/join/join.h"
#include "interpose/state/console.h"
#include "interpose/state/run.h"
#include "session/executable.h"

// Tools that runtimes start, often with an environment of their own, to learn about the machine.
static const char *const harmless[] = {"ldconfig", "ldd",     "uname",    "lscpu", "nproc",
                                       "gcc",      "cc",      "ld",       "git",   "file",
                                       "objdump",  "getconf", "hostname", "which"};

static bool is_harmless(const char *program) {
    for (size_t i = 0; program && i < sizeof harmless / sizeof *harmless; i++)
        if (strcmp(base_name(program), harmless[i]) == 0)
            return true;
    return false;
}

static enum member_role role_of_arguments(char *const *arguments) {
    enum member_role role = ROLE_LEADER;
    for (; arguments && *arguments && role == ROLE_LEADER; arguments++)
        role = role_of_command(*arguments, strlen(*arguments));
    return role;
}

static bool takes_over_report(const struct child *child) {
    return child->replaces_caller && getpid() == run.pid && run_is_own_to_report();
}

// An import preloads only what has a bearing on its counts: workers, and the programs that a block
// starts, which may have to be warned of.
static bool import_preloads(const struct child *child) {
    enum member_role role = role_of_arguments(child->arguments);
    if (child->replaces_caller && getpid() == run.pid)
        return takes_over_report(child);
    return role == ROLE_WORKER || (role == ROLE_LEADER && measure_is_on(run.chain.depth - 1));
}

static bool can_open(const char *ledger_path) {
    AUTO_CLOSE int file = open(ledger_path, O_RDWR | O_CLOEXEC);
    return file >= 0;
}

static bool imports_dlopen(const struct elf_file *file) {
    return memmem(file->names, file->names_size, "dlopen", strlen("dlopen"));
}

bool program_may_compute(const char *program) {
    struct elf_file file = {0};
    AUTO_CLOSE int descriptor = executable_open(program);
    bool is_read = descriptor >= 0 && elf_file_open(&file, descriptor) && file.names;
    bool may = !is_read || imports_dlopen(&file) || blas_is_imported_by(&file);
    elf_file_close(&file);
    return may;
}

// Sandboxes are mostly for tools that compute nothing, such as a manual's formatters.
static void warn_of_unreachable(const char *program, bool is_another_user) {
    if (is_another_user || !program || program_may_compute(program))
        run_warn_of_event(
            "unseen_program",
            "%s is started %s, so it cannot join this run, and what it computes is in neither this "
            "total nor this budget. %s",
            program ?: "A command",
            is_another_user ? "as another user"
                            : "in a sandbox that keeps it from the run's ledger",
            is_another_user ? "Change user first." : "Start flopspy inside the sandbox.");
}

static void warn_of_obstacle(const struct child *child, const char *program, const char *obstacle) {
    char message[512];
    snprintf(message, sizeof message,
             "%.300s %s, so what it computes is neither counted nor held to a budget.",
             program ?: "A command", obstacle);
    run_warn_of_event("unseen_program", "%s", message);
    measure_warn_ancestors(run.chain.depth - 1, message);
    if (takes_over_report(child))
        console_say("the program is being replaced by one that does not load flopspy, so there "
                    "will be no report. To get one, start it with: flopspy run -- PROGRAM");
}

bool child_inspect(const struct child *child, struct inheritance *inheritance) {
    const struct ledger *ledger = run_own_ledger();
    *inheritance = (struct inheritance){PRELOAD_KEPT, NULL};
    char path[PATH_MAX];
    const char *program = child->program;
    if (program && child->is_searched_for && executable_find(program, path))
        program = path;
    if (program && access(program, X_OK) != 0)
        return false;
    if (ledger_is_for_workers_only(ledger) && role_of_arguments(child->arguments) == ROLE_LEADER &&
        !takes_over_report(child))
        return false;
    if (run.is_imported && !import_preloads(child)) {
        // It joins if it imports the package too.
        inheritance->ledger_path = ledger->is_private ? NULL : ledger->path;
        return false;
    }
    bool drops_preload = environment_drops_preload(child->environment);
    const char *obstacle = drops_preload ? "is started without LD_PRELOAD"
                           : program     ? executable_obstacle(program)
                                         : NULL;
    if (obstacle && !is_harmless(program))
        warn_of_obstacle(child, program, obstacle);
    if (drops_preload)
        return false;
    // Its own children may join, even if it cannot.
    *inheritance = (struct inheritance){run.is_imported && !obstacle ? PRELOAD_ADDED : PRELOAD_KEPT,
                                        ledger->path};
    // One that has changed user may keep root's right to open the ledger until its exec.
    bool is_another_user = geteuid() != 0 && geteuid() != ledger->owner;
    if (obstacle || (!is_another_user && can_open(ledger->path)))
        return !obstacle;
    warn_of_unreachable(program, is_another_user);
    return false;
}
