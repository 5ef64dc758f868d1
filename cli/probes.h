// Measurements of this machine. Each is the best of several rounds, or zero if it cannot be made.
#pragma once

#include "report/model/machine.h"

// Square products through a library, in FLOPs a second for each precision that it has. It runs in a
// child, which reads its number of threads afresh and may crash. False if it is no BLAS.
bool probe_library(const char *library, int threads, uint64_t *limits);

// The inner loop of a matrix product, for a machine with no fast BLAS.
uint64_t probe_own_kernel(enum precision precision, int threads);

// In bytes a second: a = b + s c, on arrays far larger than the caches.
uint64_t probe_bandwidth(int threads);
