#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/output.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
// A terminal may have grown before it says so, and then no numbered row is known to be ours.
#define ERASE_LAST_ROW "\033[9999;1H\033[2K"
#define SCROLL_ALL_ROWS SAVE_CURSOR "\033[r" RESTORE_CURSOR
// Scrolls only if the cursor is on the last row, and keeps its column.
#define MAKE_ROOM "\033D\033M"

void progress_erase(struct progress *progress) {
    static char erasure[] = SCROLL_ALL_ROWS MAKE_ROOM SAVE_CURSOR ERASE_LAST_ROW RESTORE_CURSOR;
    if (progress->rows)
        text_write(&(struct text){.bytes = erasure, .length = sizeof erasure - 1}, STDERR_FILENO);
    progress->rows = 0;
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
    if (progress->rows != size.ws_row)
        text_format(&out, SCROLL_ALL_ROWS MAKE_ROOM SAVE_CURSOR "\033[1;%dr" RESTORE_CURSOR,
                    size.ws_row - 1);
    progress->rows = size.ws_row;
    text_format(&out, SAVE_CURSOR ERASE_LAST_ROW "%s" RESTORE_CURSOR, text_string(&line));
    text_write(&out, STDERR_FILENO);
    arena_release(&arena);
}
