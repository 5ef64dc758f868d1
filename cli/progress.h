// The line of `flopspy run --progress`. It keeps the terminal's last row, and the program's output
// scrolls above it.
#pragma once

#include "cli/live.h"

#define PROGRESS_INTERVAL (250 * MILLISECOND)

struct progress {
    struct live live;
    int rows; // of the terminal, while the line is on it
};

void progress_draw(struct progress *progress);
void progress_erase(struct progress *progress);
