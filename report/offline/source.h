// Lines of the user's source files, as they are now.
#pragma once

#include "report/model/profile.h"

struct source_file {
    struct list lines; // empty if it cannot be read, or is no source
    uint64_t modified; // in seconds since 1970
};

// Each file is read once, and kept in `files`. NULL if memory has run out.
const struct source_file *source_file(struct arena *arena, struct map *files, const char *path);
