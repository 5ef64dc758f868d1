#include "interpose/site/resolve.h"

#include <sys/mman.h>
#include <unistd.h>

#include "interpose/environment.h"
#include "ledger/command.h"
#include "report/output.h"

#define LONGEST_ANSWER ((size_t)1 << 30)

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
