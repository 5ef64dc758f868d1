// What each library said of itself: its version, its kernel and its threads.
#pragma once

#include "report/model/profile.h"

// The profile's library of that path and build. One file is there twice if it ran two kernels, as
// on two kinds of node. A build that says nothing fits any.
struct profile_library *library_of_build(struct profile *profile, const char *name,
                                         const char *path, struct profile_build build);

// " (version 0.3.21, Haswell kernel, 2 threads, LAPACK 3.9.0)", or nothing.
void build_describe(struct text *text, const struct profile_library *library);

// If the library ran a kernel for a far older processor, sentences on what to do. Otherwise NULL.
const char *old_kernel_remedy(const struct profile_library *library);
