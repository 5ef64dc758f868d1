// The subcommand by which the library gets files and lines. It is not for people.
#include <signal.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/cli.h"

#define LONGEST_QUESTION ((size_t)1 << 30)

// The host is waiting to exit, so it is better to give up and leave it the ELF symbols.
#define PATIENCE_SECONDS 45

int command_resolve(int argc, char **argv) {
    (void)argc, (void)argv;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(PATIENCE_SECONDS);

    struct arena arena = {0};
    struct text question = {.arena = &arena};
    struct text answer = {.arena = &arena};
    struct list modules = {0};
    if (text_read(&question, STDIN_FILENO, LONGEST_QUESTION))
        return 1;
    question_read(&arena, &question, &modules);
    if (resolve_addresses(&arena, &modules))
        return 1;
    answer_write(&answer, &modules);
    return arena.exhausted || text_write(&answer, STDOUT_FILENO);
}
