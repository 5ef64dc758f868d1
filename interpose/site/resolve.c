#include "interpose/site/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "interpose/environment.h"
#include "report/output.h"

#define CHILD_STACK_SIZE ((size_t)32 << 10)
#define LONGEST_ANSWER ((size_t)1 << 30)

// clone() by a name that sanitizers do not intercept.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct request {
    const char *command;
    char *environment[2];
    int question;
    int answer;
    char *stacks;
};

// In the build folder the two are side by side.
static const char *find_command(struct arena *arena) {
    static const char *const folders[] = {".", FLOPSPY_BINDIR_FROM_LIBDIR};
    const char *library = library_path();
    for (size_t i = 0; *library && i < sizeof folders / sizeof *folders; i++) {
        struct text path = {.arena = arena};
        struct stat status;
        text_format(&path, "%.*s%s/flopspy", (int)(base_name(library) - library), library,
                    folders[i]);
        if (path_status(text_string(&path), &status) && S_ISREG(status.st_mode))
            return path.bytes;
    }
    return NULL;
}

// Both children share the host's memory, so they make only raw system calls.
static int become_command(void *argument) {
    const struct request *request = argument;
    // Either file may have the number that the other needs.
    long question = syscall(SYS_fcntl, request->question, F_DUPFD_CLOEXEC, 3);
    long answer = syscall(SYS_fcntl, request->answer, F_DUPFD_CLOEXEC, 3);
    syscall(SYS_dup3, question, STDIN_FILENO, 0);
    syscall(SYS_dup3, answer, STDOUT_FILENO, 0);
    syscall(SYS_dup3, answer, STDERR_FILENO, O_CLOEXEC);
    const char *arguments[] = {request->command, RESOLVE_SUBCOMMAND, NULL};
    syscall(SYS_execve, request->command, arguments, request->environment);
    return 127;
}

static int run_child(int (*function)(void *), char *stack, int exit_signal, void *argument) {
    int status = -1;
    int child =
        __clone(function, stack + CHILD_STACK_SIZE, CLONE_VM | CLONE_VFORK | exit_signal, argument);
    while (child > 0 && syscall(SYS_wait4, child, &status, __WALL, NULL) < 0 && errno == EINTR)
        continue;
    return status != 0;
}

// A child that ends without a signal is unseen by the host's SIGCHLD and wait(). But exec brings
// the signal back, so this child stays as it is and has a child of its own.
static int run_command(void *argument) {
    const struct request *request = argument;
    uintptr_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, 8);
    return run_child(become_command, request->stacks + CHILD_STACK_SIZE, SIGCHLD, argument);
}

static bool ask(struct request *request, struct arena *arena, struct list *modules) {
    struct text text = {.arena = arena};
    question_write(&text, modules);
    if (arena->exhausted || text_write(&text, request->question) ||
        lseek(request->question, 0, SEEK_SET) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int failed = run_child(run_command, request->stacks, 0, request);
    sigprocmask(SIG_SETMASK, &before, NULL);

    text.length = 0;
    if (failed || lseek(request->answer, 0, SEEK_SET) != 0 ||
        text_read(&text, request->answer, LONGEST_ANSWER))
        return false;
    answer_read(arena, &text, modules);
    return true;
}

const char *resolve_through_command(struct arena *arena, struct list *modules) {
    // The command may need the same search path as the host to find libdw.
    const char *search_path = environment_find(environ, "LD_LIBRARY_PATH");
    struct request request = {
        .command = find_command(arena),
        .environment = {search_path ? (char *)search_path - strlen("LD_LIBRARY_PATH=") : NULL},
        .question = memfd_create("flopspy", MFD_CLOEXEC),
        .answer = memfd_create("flopspy", MFD_CLOEXEC),
        .stacks = arena_allocate(arena, 2 * CHILD_STACK_SIZE),
    };
    bool answered = request.command && request.question >= 0 && request.answer >= 0 &&
                    request.stacks && ask(&request, arena, modules);
    if (request.question >= 0)
        close(request.question);
    if (request.answer >= 0)
        close(request.answer);
    resolve_from_symbols(arena, modules);
    return answered ? NULL
                    : "For file and line, install the flopspy command, built with libdw, beside "
                      "libflopspy.so.";
}
