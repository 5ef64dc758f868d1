// In `mpirun flopspy run ./app`, each rank starts with no run to inherit, yet those on one host
// must share a budget and a report. So each makes the same key from its launcher's variables, and
// opens or joins the ledger of that name. Such ranks are the run's founders. The last to leave
// reports.
#pragma once

#include <sched.h>

#include "session/files.h"
#include "session/launches.h"

struct founder {
    ledger_ref previous;
    struct process_id process;
    pid_t parent;
    uint32_t rank;
    _Atomic bool has_left;
    bool was_killed;
    cpu_set_t cpus; // that it could use when it came, and when it left
};

// Like run_chain_extend(), but joins the run of the other ranks if they have opened it.
struct ledger *job_join(struct run_chain *chain, const struct placement *placement,
                        const struct settings *settings, const char *command, size_t command_size,
                        bool *created);

// The calling process's entry, or NULL.
struct founder *job_founder(const struct ledger *ledger);

// Returns whether the caller is to report, and then gives the ending of all the ranks.
bool job_leave(struct ledger *ledger, int *exit_status, bool *killed);

// Returns whether all the founders are gone, so that the caller is to report.
bool job_claim_report(struct ledger *ledger);

// Makes the report due again if a rank has come, or gone on, since it was written.
void job_renew_report(struct ledger *ledger);

// Waits while another thread or process writes the report. If that is killed, it is due again.
void run_await_writer(struct ledger *ledger);

// Whether a founder was killed before it could hand in its CPU time.
bool job_has_lost_founder(const struct ledger *ledger);

// Add the CPUs that the caller's threads may use, and those that the founders could.
void add_own_cpus(cpu_set_t *cpus);
void job_add_cpus(const struct ledger *ledger, cpu_set_t *cpus);

// Whether that process is the run's first, its supervisor or one of its founders.
bool run_is_held_by(const struct ledger *ledger, pid_t pid);

// Whether the run's first process, its supervisor or one of its founders is still there.
bool run_is_going(const struct ledger *ledger);
