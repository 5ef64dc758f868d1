#include "session/command.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "settings/settings.h"

#define CHILD_STACK_SIZE ((size_t)32 << 10)

// All that the command is given. It may need the host's search path to find its libraries.
static const char *const passed[] = {"LD_LIBRARY_PATH", PASSWORD_VARIABLE,  PASSWORD_FILE_VARIABLE,
                                     CA_FILE_VARIABLE,  CA_FOLDER_VARIABLE, "OPENSSL_CONF"};
#define PASSED_COUNT (sizeof passed / sizeof *passed)

// clone() by a name that sanitizers do not intercept.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

struct request {
    const struct command_run *run;
    const char *environment[PASSED_COUNT + 1];
    char *stacks;
};

// Both children share the host's memory, so they make only raw system calls.
static int become_command(void *argument) {
    const struct request *request = argument;
    const struct command_run *run = request->run;
    if (run->input >= 0) {
        // Either file may have the number that the other needs.
        long input = syscall(SYS_fcntl, run->input, F_DUPFD_CLOEXEC, 3);
        long output = syscall(SYS_fcntl, run->output, F_DUPFD_CLOEXEC, 3);
        syscall(SYS_dup3, input, STDIN_FILENO, 0);
        syscall(SYS_dup3, output, STDOUT_FILENO, 0);
        syscall(SYS_close, STDERR_FILENO);
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    }
    const char *arguments[] = {run->path, run->subcommand, run->argument, NULL};
    syscall(SYS_execve, run->path, arguments, request->environment);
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

bool command_succeeds(const struct command_run *run) {
    struct request request = {.run = run,
                              .stacks = mmap(NULL, 2 * CHILD_STACK_SIZE, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    if (request.stacks == MAP_FAILED)
        return false;
    for (size_t i = 0, count = 0; i < PASSED_COUNT; i++) {
        const char *value = environment_find(environ, passed[i]);
        if (value)
            request.environment[count++] = value - strlen(passed[i]) - 1;
    }
    sigset_t before = block_signals();
    int failed = run_child(run_command, request.stacks, 0, &request);
    sigprocmask(SIG_SETMASK, &before, NULL);
    munmap(request.stacks, 2 * CHILD_STACK_SIZE);
    return !failed;
}
