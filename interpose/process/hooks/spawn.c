// The functions that start another program. The run must stay open for one that is on its way in.
// These handlers may run in the child of a vfork().
#include <errno.h>
#include <unistd.h>

#include "interpose/join/join.h"
#include "interpose/join/wake.h"
#include "interpose/process/hooks/child.h"
#include "interpose/process/hooks/hooks.h"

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

struct spawning {
    const struct binding *binding;
    struct call_frame *frame;
    size_t words;
    struct child child;
};

static bool takes_command(const struct spawner *spawner) {
    return spawner->outcome == RETURNS_STREAM || spawner->outcome == RETURNS_STATUS;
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

static void start_with(char *const *environment, void *data) {
    const struct spawning *spawning = data;
    const struct spawner *spawner = entry_point_of(spawning->binding)->data;
    const struct child *child = &spawning->child;
    struct call_frame *frame = spawning->frame;
    if (spawner->environment >= 0)
        frame->registers[spawner->environment] = (uintptr_t)environment;
    if (spawner->environment >= 0 || environment == child->environment)
        arch_call(spawning->binding->real, frame, spawning->words);
    else
        frame->result[0] = (uintptr_t)(spawner->searches ? execvpe : execve)(
            child->program, child->arguments, environment);
}

// Returns whether the shell will join the run as it starts.
static bool start_command(struct spawning *spawning, struct inheritance inheritance) {
    AUTO_RELEASE struct arena arena = {0};
    struct text wrapped = {.arena = &arena};
    const char *command = frame_pointer(spawning->frame, 0);
    bool is_wrapped = command && environment_wrap_command(&wrapped, command, inheritance);
    if (is_wrapped)
        spawning->frame->registers[0] = (uintptr_t)text_string(&wrapped);
    arch_call(spawning->binding->real, spawning->frame, spawning->words);
    return !is_wrapped || inheritance.preload == PRELOAD_ADDED;
}

static void start(struct spawning *spawning) {
    const struct spawner *spawner = entry_point_of(spawning->binding)->data;
    struct inheritance inheritance = {PRELOAD_REMOVED, NULL};
    int error = errno;
    bool is_expected = !run.has_withdrawn && child_inspect(&spawning->child, &inheritance);
    errno = error;
    if (is_expected)
        run_expect_process();
    bool joins = true;
    if (takes_command(spawner))
        joins = start_command(spawning, inheritance);
    else
        environment_for_child(spawning->child.environment, inheritance, start_with, spawning);
    if (is_expected && (!joins || has_failed(spawner, spawning->frame)))
        for (int i = 0; i < run.chain.depth; i++)
            members_arrived(run.chain.ledgers[i]);
}

static void *on_spawn(struct binding *binding, struct call_frame *frame) {
    const struct spawner *spawner = entry_point_of(binding)->data;
    if (!run.chain.depth && !run.has_withdrawn)
        return binding->real;
    size_t words = binding->hook.words;
    while (spawner->takes_list && frame_word(frame, words - 1))
        words++;
    char *list[words];
    for (size_t i = 1; i < words; i++)
        list[i - 1] = frame_pointer(frame, i);
    struct child child = {
        .program = spawner->program == NONE ? NULL : frame_pointer(frame, spawner->program),
        .arguments = spawner->takes_list          ? list
                     : spawner->arguments == NONE ? NULL
                                                  : frame_pointer(frame, spawner->arguments),
        .environment = environ,
        .is_searched_for = spawner->searches,
        .replaces_caller = spawner->outcome == REPLACES};
    if (spawner->environment != NONE)
        child.environment = frame_pointer(
            frame, spawner->environment == AFTER_LIST ? words++ : (size_t)spawner->environment);
    start(&(struct spawning){binding, frame, words, child});
    return NULL;
}

bool starts_programs(const struct binding *binding) {
    return binding->hook.handle == on_spawn;
}

// The parent leaves by a way that no hook sees, and the child goes on in its place.
static void *on_daemon(struct binding *binding, struct call_frame *frame) {
    bool was_to_report = run.chain.depth && run_is_own_to_report();
    arch_call(binding->real, frame, binding->hook.words);
    KEEP_ERRNO();
    if (was_to_report)
        run_take_over_report();
    return NULL;
}

// Python makes these semaphores before it starts a pool. In the quiet mode the workers may be the
// only ones to load a math library, and they need one run to share.
static void *on_sem_open(struct binding *binding, struct call_frame *frame) {
    const char *name = frame_pointer(frame, 0);
    if (!run.chain.depth && name && (starts_with(name, "/mp-") || starts_with(name, "/loky-")))
        wake_if_possible();
    return binding->real;
}

#define SPAWNS(...) \
    .handle = on_spawn, .data = &(const struct spawner) { \
        __VA_ARGS__ \
    }

READY_AT_LOAD const struct entry_point spawn_hooks[] = {
    {"sem_open", 4, .handle = on_sem_open},
    {"daemon", 2, .handle = on_daemon},
    {"execve", 3, SPAWNS(0, 2, 1, false, false, REPLACES)},
    {"execv", 2, SPAWNS(0, NONE, 1, false, false, REPLACES)},
    {"execvp", 2, SPAWNS(0, NONE, 1, true, false, REPLACES)},
    {"execvpe", 3, SPAWNS(0, 2, 1, true, false, REPLACES)},
    {"execl", 2, SPAWNS(0, NONE, NONE, false, true, REPLACES)},
    {"execlp", 2, SPAWNS(0, NONE, NONE, true, true, REPLACES)},
    {"execle", 2, SPAWNS(0, AFTER_LIST, NONE, false, true, REPLACES)},
    {"fexecve", 3, SPAWNS(NONE, 2, 1, false, false, REPLACES)},
    {"execveat", 5, SPAWNS(NONE, 3, 2, false, false, REPLACES)},
    {"posix_spawn", 6, SPAWNS(1, 5, 4, false, false, RETURNS_ERROR)},
    {"posix_spawnp", 6, SPAWNS(1, 5, 4, true, false, RETURNS_ERROR)},
    {"popen", 2, SPAWNS(NONE, NONE, NONE, false, false, RETURNS_STREAM)},
    {"system", 1, SPAWNS(NONE, NONE, NONE, false, false, RETURNS_STATUS)},
    {0},
};
