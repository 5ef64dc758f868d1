// Package managers install libraries anywhere, often with their debugging information. Such a
// prefix is known by what its manager leaves in it, so no environment has to be active.
#pragma once

#include <stdint.h>

// A number for the prefix into which a package manager has installed the file, or zero if none has.
uint32_t prefix_of_installed(const char *path);
