// The times of counted calls, on the wall and on the CPU.
//
// A call's wall time says little of its CPU time: it may keep many threads
// busy, or wait for a core. But reading a CPU clock is a system call, which a short call cannot
// afford. So a long call reads the process's clock at both ends. A shorter one is taken to keep one
// thread busy, unless it took long enough to have lost its core: then that thread's clock is read.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LONG_CALL_FLOPS 50000000

// For a call that is timed. Returns its start, on the monotonic clock.
uint64_t cpu_time_enter(bool is_long);

// The time since clock_now() gave `start`, less what reading the clock takes. At least 1.
uint64_t clock_since(uint64_t start);

// `elapsed` is what the call's site is charged, or zero.
void cpu_time_leave(uint64_t start, uint64_t elapsed);

void cpu_time_after_fork_in_child(void);
