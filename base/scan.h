// Reading folders and other processes' environments, without allocating.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Calls `visit` for each name in the folder until it returns true. Returns whether it did.
bool scan_folder(const char *path, bool (*visit)(int folder, const char *name, void *data),
                 void *data);

// Whether the process was started with that variable. `value` may be NULL, for any.
bool process_started_with(pid_t pid, const char *name, const char *value);
