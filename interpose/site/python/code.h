// Reading a code object that the calling thread is running, and that therefore holds still.
#pragma once

#include <stddef.h>

#include "interpose/site/python/layout.h"

// A str as UTF-8, cut to fit. A file name's undecodable bytes come back as they were.
void python_string(const struct python_layout *layout, const void *string, char *out, size_t size);

// Zero if the instruction has none.
uint32_t python_line(const struct python_layout *layout, const void *code, uintptr_t position);
