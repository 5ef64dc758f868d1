// The loader ignores LD_PRELOAD for some programs, such as static and set-user-ID ones, and says
// nothing. They would seem to do no work and pass any budget. So a program's file is examined
// before it is started.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Looks a name up as execvp() does. False if there is no such program.
bool executable_find(const char *name, char path[PATH_MAX]);

// NULL if it will, as far as can be told. Otherwise why not, such as "is statically linked".
const char *executable_obstacle(const char *path);

// Opens the file for reading, or its interpreter if it is a script. Negative on failure.
int executable_open(const char *path);
