#include "interpose/site/resolve.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/output.h"
#include "interpose/state/environment.h"
#include "session/command.h"

#define LONGEST_ANSWER ((size_t)1 << 30)

static _Atomic bool is_forbidden;

void resolve_without_command(void) {
    is_forbidden = true;
}

static bool ask(const struct command_run *run, struct arena *arena, struct list *modules) {
    struct text text = {.arena = arena};
    question_write(&text, modules);
    if (arena->exhausted || text_write(&text, run->input) || lseek(run->input, 0, SEEK_SET) != 0)
        return false;
    text.length = 0;
    if (!command_succeeds(run) || lseek(run->output, 0, SEEK_SET) != 0 ||
        text_read(&text, run->output, LONGEST_ANSWER))
        return false;
    answer_read(arena, &text, modules);
    return true;
}

const char *resolve_through_command(struct arena *arena, struct list *modules) {
    if (is_forbidden) {
        resolve_from_symbols(arena, modules);
        return "The program's sandbox forbids looking lines up. For file and line, start it with "
               "flopspy run.";
    }
    struct command_run run = {.path = command_path(arena),
                              .subcommand = RESOLVE_SUBCOMMAND,
                              .input = memfd_create("flopspy", MFD_CLOEXEC),
                              .output = memfd_create("flopspy", MFD_CLOEXEC)};
    bool answered = run.path && run.input >= 0 && run.output >= 0 && ask(&run, arena, modules);
    if (run.input >= 0)
        close(run.input);
    if (run.output >= 0)
        close(run.output);
    resolve_from_symbols(arena, modules);
    return answered ? NULL
                    : "For file and line, install the flopspy command, built with libdw, beside "
                      "libflopspy.so.";
}
