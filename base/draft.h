// Replacing a file whole or not at all, by writing a draft beside it and renaming that.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Whether the path is a device, a pipe or an open descriptor, and so cannot be replaced.
bool path_is_stream(const char *path);

// Follows links in `path` and creates a file beside their target, to be renamed onto `path`.
// Returns its descriptor, or -1 with errno set.
int draft_open(char path[PATH_MAX], char draft[PATH_MAX]);
