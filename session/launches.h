// A report must say if a job was cut short, and compare only ranks that ran together. The exit
// status cannot tell: a launcher such as mpirun may kill its ranks and itself end in good order.
// And a job script may start several launches, or one inside another.
//
// So the run notes which rank of which launch each process belongs to, and whether each rank's
// first process left by itself. What a rank does to its own children is its own affair.
#pragma once

#include "ledger/members.h"
#include "ledger/records.h"
#include "settings/launcher.h"

struct rank_key {
    uint64_t variables; // see launcher_variables_key()
    uint32_t launcher;
    uint32_t world_size;
    ledger_ref job;
    ledger_ref launch;
    uint32_t daemon; // its serial number in the run, if the variables do not suffice
    uint32_t rank;
};

// The keys of one launch begin alike.
#define LAUNCH_KEY_SIZE offsetof(struct rank_key, rank)

struct rank_state {
    struct process_id first; // none unless its ending is watched
    _Atomic bool has_left;
    _Atomic bool has_computed;
    _Atomic bool is_launcher; // of other ranks
    _Atomic bool holds_run;   // the run was opened inside it
};

// The key of an entry that says whose work a process's is.
struct rank_work_key {
    ledger_ref rank;
    ledger_ref process;
};

static inline struct rank_state *rank_state_of(const struct ledger *ledger, ledger_ref rank) {
    const struct entry *entry = ledger_at(ledger, rank);
    return entry ? entry_data(entry) : NULL;
}

// The calling process's rank, or zero. If the rank is new and `may_be_first`, this process's ending
// will stand for it.
ledger_ref rank_note(struct ledger *ledger, bool may_be_first);

// For a process that opens the run, or founds it with others.
void rank_note_opener(struct ledger *ledger);

// These pass over a rank that is zero.
void rank_note_work(struct ledger *ledger, ledger_ref rank, ledger_ref process);
bool rank_is_led_by_caller(const struct ledger *ledger, ledger_ref rank);

// Whether the launcher kills the run's own first process when it kills this rank.
bool rank_takes_run_along(const struct ledger *ledger, ledger_ref rank);

// Whether a rank's first process has ended without leaving.
bool ranks_were_killed(struct ledger *ledger, bool has_run_failed);

// Of the innermost launcher that has several ranks. NULL if there is none.
const struct rank_key *job_lowest_rank(const struct ledger *ledger);
