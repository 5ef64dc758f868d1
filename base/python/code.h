// A Python frame holds only a code object and a position in it. This turns those into names and a
// line without calling Python. The calling thread is running that code, so it cannot be freed.
#pragma once

#include <stddef.h>

#include "base/python/layout.h"

// A str as UTF-8, cut to fit. A file name's undecodable bytes come back as they were.
void python_string(const struct python_layout *layout, const void *string, char *out, size_t size);

// Zero if the instruction has none.
uint32_t python_line(const struct python_layout *layout, const void *code, uintptr_t position);

// The bytes of a string with its header, or zero if its characters lie elsewhere.
size_t python_string_size(const struct python_layout *layout, const void *header);
