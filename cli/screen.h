// The terminal's other screen, with keys read one by one.
#pragma once

#include "base/text.h"

void screen_open(void);
void screen_close(void);

int screen_rows(void);

// Replaces what it shows with as many of the lines as fit.
void screen_show(struct arena *arena, const char *lines);

// Returns a key, or zero once the time has passed or the screen needs drawing. A signal that ends
// the program reads as q.
int screen_wait(uint64_t nanoseconds);
