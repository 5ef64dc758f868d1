#include "cli/progress.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/output.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define ERASE_LINE "\033[2K"
// Scrolls only if the cursor is on the last row, and keeps its column.
#define MAKE_ROOM "\033D\033M"

bool progress_is_possible(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

static void add_erasure(struct text *out, int rows) {
    text_format(out, SAVE_CURSOR "\033[r\033[%d;1H" ERASE_LINE RESTORE_CURSOR, rows);
}

void progress_erase(struct progress *progress) {
    struct arena arena = {0};
    struct text out = {.arena = &arena};
    if (progress->rows)
        add_erasure(&out, progress->rows);
    text_write(&out, STDERR_FILENO);
    progress->rows = 0;
    arena_release(&arena);
}

void progress_draw(struct progress *progress) {
    struct winsize size;
    live_sample(&progress->live);
    // A job in the background leaves the terminal to the one in front.
    pid_t in_front = tcgetpgrp(STDERR_FILENO);
    if ((in_front > 0 && in_front != getpgrp()) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 ||
        size.ws_row < 3 || size.ws_col < 2)
        return;
    struct arena arena = {0};
    struct text line = {.arena = &arena};
    struct text out = {.arena = &arena};
    text_add(&line, "flopspy: ");
    live_describe(&line, &progress->live, size.ws_col - 1);
    if (progress->rows && progress->rows < size.ws_row)
        add_erasure(&out, progress->rows);
    if (progress->rows != size.ws_row)
        text_add(&out, SAVE_CURSOR "\033[r" RESTORE_CURSOR MAKE_ROOM);
    progress->rows = size.ws_row;
    text_format(&out, SAVE_CURSOR "\033[1;%dr\033[%d;1H" ERASE_LINE "%s" RESTORE_CURSOR,
                size.ws_row - 1, size.ws_row, text_string(&line));
    text_write(&out, STDERR_FILENO);
    arena_release(&arena);
}
