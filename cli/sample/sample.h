// One look at a running thread, and the two ways to get one.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sample {
    pid_t pid;
    pid_t tid;
    uint64_t address;     // of its next instruction
    uint64_t time;        // on the monotonic clock
    uint64_t nanoseconds; // of CPU time that it stands for
};

typedef void sample_taker(const struct sample *sample);

struct sample_source {
    // Before the program is started. Returns an errno, or zero.
    int (*open)(void);

    // Each hands over the samples that are due.
    void (*drain)(pid_t program, sample_taker *take);
    void (*finish)(sample_taker *take);

    // Some are due when the descriptor is readable, or else at the interval.
    const int *descriptor;
    uint64_t interval;
};

extern const struct sample_source perf_source;
extern const struct sample_source ptrace_source;

// For a stop of a traced thread, as waitpid() tells it.
void ptrace_note_stop(pid_t tid, int status, sample_taker *take);
