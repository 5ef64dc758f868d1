#include "interpose/charge/clock.h"

#include <stdatomic.h>

#define CALIBRATION_READS 16

// Reading the clock takes longer than a tiny call does.
static uint64_t cost_of_reading(void) {
    static _Atomic uint64_t known = UINT64_MAX;
    uint64_t least = atomic_load_explicit(&known, memory_order_relaxed);
    if (least != UINT64_MAX)
        return least;
    for (int i = 0; i < CALIBRATION_READS; i++) {
        uint64_t start = clock_now();
        uint64_t elapsed = clock_now() - start;
        least = elapsed < least ? elapsed : least;
    }
    known = least;
    return least;
}

uint64_t clock_since(uint64_t start) {
    uint64_t elapsed = clock_now() - start;
    uint64_t cost = cost_of_reading();
    return elapsed > cost ? elapsed - cost : 1;
}
