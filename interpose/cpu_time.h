// A call may keep many threads busy, so its time says little of the CPU time that it takes. For a
// long call the process's CPU clock is read, which is a system call.
#pragma once

#include <stdint.h>

#define LONG_CALL_FLOPS 50000000

void cpu_time_enter(void);

// Does nothing unless the thread has entered. `elapsed` is what the call's site is charged.
void cpu_time_leave(uint64_t elapsed);

void cpu_time_after_fork_in_child(void);
