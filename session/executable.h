// Whether a program that is about to start will load the preload.
#pragma once

#include <limits.h>
#include <stdbool.h>

// Looks a name up as execvp() does. False if there is no such program.
bool executable_find(const char *name, char path[PATH_MAX]);

// NULL if it will, as far as can be told. Otherwise why not, such as "is statically linked".
const char *executable_obstacle(const char *path);

// Opens the file for reading, or its interpreter if it is a script. Negative on failure.
int executable_open(const char *path);
