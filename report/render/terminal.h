// Laying text out for a terminal, or for a pipe.
#pragma once

#include "base/text.h"

struct style {
    // Escape sequences, or nothing.
    const char *bold;
    const char *faint;
    const char *alert;
    const char *plain;
    int width; // zero for no limit
};

// Whether it is a terminal that takes escape sequences.
bool is_capable_terminal(int descriptor);

// What suits that output. For a file, pass -1.
struct style style_for(int descriptor);

// In columns. Escape sequences take none.
int width_of(const char *text);

// Cuts the text down to `width`, with an ellipsis at its end.
void text_shorten(struct text *text, int width);

// A labelled message, wrapped even in a pipe.
void add_paragraph(struct text *out, const struct style *style, const char *label,
                   const char *message);

// Adds lines, wrapping those that are wider than the terminal.
void add_wrapped(struct text *out, const char *lines, int width);
