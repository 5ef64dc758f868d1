// The paths that profiles and reports go to.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

// Makes a path absolute, since the program may change folder. Returns NULL, or what is wrong.
const char *destination_pattern(const char *text, char pattern[PATH_MAX]);

struct path_fields {
    pid_t pid;
    const char *job; // each NULL for this process's own
    const char *rank;
};

// Fills in %p, %h, %j, %r and %%. False if the result is too long.
bool destination_expand(const char *pattern, struct path_fields fields, char path[PATH_MAX]);

// Returns 0 if the pattern's file could be written now, or else an errno value.
int destination_check(const char *pattern);
