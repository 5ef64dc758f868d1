// When each thread was inside counted calls. A sample reaches `flopspy run` some time after it was
// taken, when the thread has moved on, so the thread leaves the times of its latest calls here.
// It does so only in a run that is sampled, and not for small BLAS calls, which read no clock.
#pragma once

#include "ledger/threads.h"

#define KEPT_INTERVALS 1024

// Belongs to a seat. Its ids are those that the thread itself sees.
struct intervals {
    _Atomic pid_t pid;
    _Atomic pid_t tid;
    _Atomic uint64_t pid_namespace;
    _Atomic bool has_unmarked_calls;
    _Atomic uint64_t open_since; // or zero
    _Atomic uint64_t count;
    struct interval {
        _Atomic uint64_t start, end;
    } ring[KEPT_INTERVALS];
};

struct thread_id {
    pid_t pid;
    pid_t tid;
    uint64_t pid_namespace;
};

// For the thread that holds the seat. NULL if there is no room.
struct intervals *intervals_of(struct ledger *ledger, struct thread_seat *seat,
                               struct thread_id id);
void intervals_close(struct intervals *intervals, uint64_t now);

// What a thread and the rest of its process were doing at some moment.
struct whereabouts {
    bool is_in_call;
    bool may_work_for_call; // of another thread, or one that is no longer kept
    bool makes_calls;
    bool process_has_unmarked_calls;
};

struct whereabouts intervals_look_up(const struct ledger *ledger, struct thread_id id,
                                     uint64_t time);
