// Starting another program. The run must stay open for one that is on its way in, and must say so
// if one will be out of sight. These handlers may run in the child of a vfork().
#include <errno.h>
#include <unistd.h>

#include "interpose/console.h"
#include "interpose/environment.h"
#include "interpose/measure.h"
#include "interpose/run.h"
#include "interpose/system/system.h"
#include "ledger/executable.h"

#define NONE (-1)
#define AFTER_LIST (-2)

// Which words of a function's arguments are what.
struct spawner {
    int8_t program;     // NONE for the shell, or a descriptor
    int8_t environment; // NONE for the process's own
    int8_t arguments;   // NONE unless they are an array
    bool searches;
    bool takes_list;
    enum { REPLACES, RETURNS_ERROR, RETURNS_STREAM, RETURNS_STATUS } outcome;
};

// Tools that runtimes start, often with an environment of their own, to learn about the machine.
static const char *const harmless[] = {"ldconfig", "ldd",     "uname",    "lscpu", "nproc",
                                       "gcc",      "cc",      "ld",       "git",   "file",
                                       "objdump",  "getconf", "hostname", "which"};

static bool is_harmless(const char *program) {
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        if (strcmp(base_name(program), harmless[i]) == 0)
            return true;
    return false;
}

static bool is_unsupervised_first(void) {
    int innermost = run.chain.depth - 1;
    return getpid() == run.pid && run.is_first[innermost] &&
           !run.chain.ledgers[innermost]->supervisor.pid;
}

static bool has_changed_user(void) {
    uid_t user = geteuid();
    return user != 0 && user != run_chain_innermost(&run.chain)->owner;
}

// Returns whether the program will join the run by the variable.
__attribute__((noinline)) static bool inspect(const struct spawner *spawner, const char *program,
                                              char *const *environment, enum member_role role) {
    char path[PATH_MAX];
    if (program && spawner->searches && executable_find(program, path))
        program = path;
    if (program && access(program, X_OK) != 0)
        return false;
    bool may_compute = role != ROLE_HELPER && !(program && is_harmless(program));
    if (may_compute && role != ROLE_WORKER)
        measure_note_stranger(program ?: "A command");
    // An import preloads only workers. Other programs join if they import the package too.
    if (run.is_imported)
        return false;
    const char *obstacle = environment_drops_preload(environment) ? "is started without LD_PRELOAD"
                           : program                              ? executable_obstacle(program)
                                                                  : NULL;
    if (!obstacle && has_changed_user()) {
        run_warn("unseen_program",
                 "%s is started as another user, who cannot join this run. With a budget it is "
                 "refused, and without one it is a run of its own. Change user first.",
                 program ?: "A command");
        return false;
    }
    if (!obstacle)
        return environment_find(environment, RUN_VARIABLE);
    if (program && is_harmless(program))
        return false;
    run_warn("unseen_program",
             "%s %s, so what it computes is neither counted nor held to a budget.",
             program ?: "A command", obstacle);
    if (spawner->outcome == REPLACES && is_unsupervised_first())
        console_say("the program is being replaced by one that does not load flopspy, so there "
                    "will be no report. To get one, start it with: flopspy run -- PROGRAM");
    return false;
}

static bool has_failed(const struct spawner *spawner, const struct call_frame *frame) {
    switch (spawner->outcome) {
    case RETURNS_ERROR:
        return (int)frame->result[0] != 0;
    case RETURNS_STREAM:
        return frame->result[0] == 0;
    default:
        return (int)frame->result[0] == -1;
    }
}

static enum member_role role_of_arguments(char *const *arguments) {
    enum member_role role = ROLE_LEADER;
    for (; arguments && *arguments && role == ROLE_LEADER; arguments++)
        role = role_of_command(*arguments, strlen(*arguments));
    return role;
}

static void give_up_expecting(void) {
    for (int i = 0; i < run.chain.depth; i++)
        members_arrived(run.chain.ledgers[i]);
}

// Python starts its workers with execv() or execve().
static bool preloads_worker(const struct spawner *spawner, enum member_role role) {
    return run.is_imported && role == ROLE_WORKER && spawner->program == 0 && !spawner->searches;
}

static void *on_spawn(struct binding *binding, struct call_frame *frame) {
    const struct spawner *spawner = binding->hook.data;
    if (!run.chain.depth)
        return binding->real;
    size_t words = binding->hook.words;
    while (spawner->takes_list && frame_word(frame, words - 1))
        words++;
    char *const *environment = environ;
    if (spawner->environment != NONE)
        environment = frame_pointer(
            frame, spawner->environment == AFTER_LIST ? words++ : (size_t)spawner->environment);

    const char *program = spawner->program == NONE ? NULL : frame_pointer(frame, spawner->program);
    char *const *arguments =
        spawner->arguments == NONE ? NULL : frame_pointer(frame, spawner->arguments);
    enum member_role role = role_of_arguments(arguments);
    if (preloads_worker(spawner, role)) {
        run_expect_process();
        frame->result[0] = (uintptr_t)environment_exec_preloaded(
            program, arguments, environment, run_chain_innermost(&run.chain)->path);
        give_up_expecting();
        return NULL;
    }

    int error = errno;
    bool joins = inspect(spawner, program, environment, role);
    errno = error;
    if (!joins)
        return binding->real;
    run_expect_process();
    arch_call(binding->real, frame, words);
    if (has_failed(spawner, frame))
        give_up_expecting();
    return NULL;
}

// Python makes these semaphores before it starts a pool. In the quiet mode the workers may be the
// only ones to load a math library, and they need one run to share.
static void *on_sem_open(struct binding *binding, struct call_frame *frame) {
    const char *name = frame_pointer(frame, 0);
    if (!run.chain.depth && name && (starts_with(name, "/mp-") || starts_with(name, "/loky-")))
        run_wake_now();
    return binding->real;
}

const struct system_hook spawn_hooks[] = {
    {"sem_open", on_sem_open, 4, NULL},
    {"execve", on_spawn, 3, &(const struct spawner){0, 2, 1, false, false, REPLACES}},
    {"execv", on_spawn, 2, &(const struct spawner){0, NONE, 1, false, false, REPLACES}},
    {"execvp", on_spawn, 2, &(const struct spawner){0, NONE, 1, true, false, REPLACES}},
    {"execvpe", on_spawn, 3, &(const struct spawner){0, 2, 1, true, false, REPLACES}},
    {"execl", on_spawn, 2, &(const struct spawner){0, NONE, NONE, false, true, REPLACES}},
    {"execlp", on_spawn, 2, &(const struct spawner){0, NONE, NONE, true, true, REPLACES}},
    {"execle", on_spawn, 2, &(const struct spawner){0, AFTER_LIST, NONE, false, true, REPLACES}},
    {"fexecve", on_spawn, 3, &(const struct spawner){NONE, 2, 1, false, false, REPLACES}},
    {"execveat", on_spawn, 5, &(const struct spawner){NONE, 3, 2, false, false, REPLACES}},
    {"posix_spawn", on_spawn, 6, &(const struct spawner){1, 5, 4, false, false, RETURNS_ERROR}},
    {"posix_spawnp", on_spawn, 6, &(const struct spawner){1, 5, 4, true, false, RETURNS_ERROR}},
    {"popen", on_spawn, 2, &(const struct spawner){NONE, NONE, NONE, false, false, RETURNS_STREAM}},
    {"system", on_spawn, 1,
     &(const struct spawner){NONE, NONE, NONE, false, false, RETURNS_STATUS}},
    {0},
};
