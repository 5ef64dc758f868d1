// The ranks of a run. If only they are preloaded, each is a founder of one ledger, which they find
// by their launch's key, and the last to leave reports.
#pragma once

#include "ledger/files.h"
#include "ledger/launcher.h"
#include "ledger/records.h"

struct rank_key {
    uint32_t launcher;
    uint32_t rank;
    uint32_t world_size;
    ledger_ref job;
};

struct founder {
    ledger_ref previous;
    struct process_id process;
    uint32_t rank;
    _Atomic bool has_left;
    bool was_killed;
    int exit_status;
};

// Notes the calling process's rank, if it has one. Returns whether it is new to the run.
bool job_note_rank(struct ledger *ledger);

// Of the innermost launcher that was noted. NULL if there is none.
const struct rank_key *job_lowest_rank(const struct ledger *ledger);

// Like run_chain_extend(), but joins the run of the other ranks if they have opened it.
struct ledger *job_join(struct run_chain *chain, const struct placement *placement,
                        const struct settings *settings, const char *command, size_t command_size,
                        bool *created);

// The calling process's entry, or NULL.
struct founder *job_founder(const struct ledger *ledger);

// Returns whether the caller is to report, and then gives the ending of all the ranks.
bool job_leave(struct ledger *ledger, int *exit_status, bool *killed);

// Whether the run's first process, its supervisor or one of its founders is still there.
bool run_is_going(const struct ledger *ledger);
