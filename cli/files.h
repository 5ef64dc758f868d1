// The profiles that a subcommand reads, and where its result goes. Each returns an exit status, and
// has complained unless that is zero.
#pragma once

#include "report/model/profile.h"

// Merges the file into the profile. - is standard input.
int read_profile(struct profile *profile, const char *path, bool is_first);

// To standard output if `path` is NULL.
int write_result(const struct text *text, const char *path);

bool is_same_file(const char *a, const char *b);
