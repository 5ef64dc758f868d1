// This process's part in its run, and in the runs around that.
#pragma once

#include "ledger/members.h"
#include "session/files.h"

struct run {
    struct run_chain chain; // empty if the process counts nothing
    struct member *members[MAX_RUN_DEPTH];
    bool is_first[MAX_RUN_DEPTH];
    pid_t pid; // tells a child of vfork() from its parent
    flops_t stacks_from;
    bool is_sampled;       // in any of its runs
    _Atomic bool has_math; // a library with counted routines has been loaded
    _Atomic bool has_regions;
    _Atomic uint32_t pauses;
    bool starting_up;    // main() has not begun
    bool is_imported;    // by the Python package, into a process that was not preloaded
    bool is_catching_up; // with the libraries that were at work before that import
    bool is_detached;    // it could not reach the run that it was started in, and opened its own
    _Atomic bool has_withdrawn; // from now on it makes no system call of its own
    char command[PATH_MAX];     // the arguments, each ended by a zero
    size_t command_size;
};

extern struct run run;

bool run_has_budget(void);

// Whether the innermost run reports only if this process does so as it ends.
bool run_is_own_to_report(void);

static inline struct ledger *run_own_ledger(void) {
    return run_chain_innermost(&run.chain);
}

// In the innermost run, or NULL.
static inline struct member *run_own_member(void) {
    return run.chain.depth ? run.members[run.chain.depth - 1] : NULL;
}

const struct lineage *run_lineage(int index);

// Goes in the report. With a budget it is said at once too, since the budget does not cover it.
// It holds from now on, so every later block of this process is told as well.
#define run_warn(...) run_add_warning(true, __VA_ARGS__)

// The same for something that happens now, and concerns only the blocks that are open.
#define run_warn_of_event(...) run_add_warning(false, __VA_ARGS__)

__attribute__((format(printf, 3, 4))) void run_add_warning(bool lasts, const char *code,
                                                           const char *format, ...);

// Changes when there is a new run or block, which an event that was warned of before would concern.
uint64_t run_audience(void);
