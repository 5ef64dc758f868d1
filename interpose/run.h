// This process's part in its run, and in the runs around that.
#pragma once

#include "ledger/files.h"
#include "ledger/members.h"

struct run {
    struct run_chain chain; // empty if the process counts nothing
    struct member *members[MAX_RUN_DEPTH];
    bool is_first[MAX_RUN_DEPTH];
    pid_t pid; // tells a child of vfork() from its parent
    flops_t stacks_from;
    _Atomic bool has_math; // a library with counted routines has been loaded
    bool starting_up;      // main() has not begun
    bool is_imported;      // by the Python package, into a process that was not preloaded
    bool is_catching_up;   // with the libraries that were at work before that import
};

extern struct run run;

// Reads the settings, and joins or opens a run. In the quiet mode, most of that is put off.
void run_start(void);

// Does what was put off, once a math library is there.
void run_wake(void);

// The same from outside the binder.
void run_wake_now(void);

bool run_has_budget(void);

// Why an import has opened no run.
const char *run_problem(void);

// In the innermost run, or NULL.
static inline struct member *run_own_member(void) {
    return run.chain.depth ? run.members[run.chain.depth - 1] : NULL;
}

const struct lineage *run_lineage(int index);

// This process's record in one of its runs; see process_record().
ledger_ref run_process(int index, bool insists);

// Python's workers are fresh execs, known only by their command lines. Takes each argument, or all.
enum member_role role_of_command(const char *text, size_t size);

// Goes in the report. With a budget it is said at once too, since the budget does not cover it.
__attribute__((format(printf, 2, 3))) void run_warn(const char *code, const char *format, ...);

// Ends a process that cannot be held to its budget, before it has done anything.
_Noreturn void run_refuse_to_start(const char *message);

// Before a fork or an exec: keeps the runs open until the new process has joined.
void run_expect_process(void);
void run_after_fork_in_child(void);

// Writes the report of one of the runs, unless `flopspy run` is there to do it.
void run_publish(int index, int exit_status, bool killed);

// For a rank that is about to ask its launcher to kill the job. Writes the reports that would be
// lost with it.
void run_abort_job(int exit_status);

// For the end of the process: reports if it is a run's first, then leaves.
void run_finish(int exit_status);
void run_leave(void);
