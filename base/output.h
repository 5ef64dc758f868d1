// Reading and writing whole texts.
#pragma once

#include "base/text.h"

// These return 0, or an errno value.

// EFBIG past `most` bytes.
int text_read(struct text *text, int descriptor, size_t most);

// A closed pipe or a limit on file size is an error, and raises no signal.
int text_write(const struct text *text, int descriptor);

// Replaces a file whole or not at all. A device or pipe is written in place.
int text_save(const struct text *text, const char *path);

// Writes one line that begins with "flopspy: ".
void text_say(const char *message, int descriptor);
