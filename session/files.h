// A run's processes share one file of counters, its ledger. This is where that file lives, how a
// process finds it, and when it is removed.
//
// A variable names the file. Programs may clear their children's environment, so the name is also
// made from the process that created it, and a child can search its ancestors. A run that is killed
// cannot clean up, so each new run removes the files that nobody holds any longer.
#pragma once

#include "ledger/ledger.h"

// Holds the path of the innermost run's ledger.
#define RUN_VARIABLE "FLOPSPY_RUN"

// How deep runs can nest.
#define MAX_RUN_DEPTH 8

// The runs that a process belongs to, outermost first.
struct run_chain {
    struct ledger *ledgers[MAX_RUN_DEPTH];
    int depth;
};

enum run_search {
    RUN_NONE,
    RUN_FOUND_BY_VARIABLE,
    RUN_FOUND_BY_ANCESTRY,
    RUN_ELSEWHERE,   // the variable came from another host
    RUN_UNREACHABLE, // it names a ledger of this host that cannot be opened; errno says why
};

enum run_search run_chain_find(struct run_chain *chain, bool ask_ancestors);

// The run of a ledger's path, and those around it.
bool run_chain_open(struct run_chain *chain, const char *path);

static inline struct ledger *run_chain_innermost(const struct run_chain *chain) {
    return chain->depth ? chain->ledgers[chain->depth - 1] : NULL;
}

// The innermost run of another process. NULL with errno on failure: ESRCH if there is no such
// process, and ENOENT if it is in no run.
struct ledger *ledger_of_process(pid_t pid);

// Opens a run inside those of the chain, with this process as its first. `command` holds the
// arguments, each ended by a zero. Returns NULL with errno set on failure.
struct ledger *run_chain_extend(struct run_chain *chain, const struct settings *settings,
                                const char *command, size_t command_size);

// Maps the run that has this key on this host. NULL if there is none.
struct ledger *ledger_of_key(uint64_t key);

// Makes such a run the innermost.
void run_chain_join(struct run_chain *chain, struct ledger *ledger);

// Gives a new innermost run the key. If another has got it first, that one takes its place, and
// this returns false.
bool run_chain_share(struct run_chain *chain, uint64_t key);

// Whether a program is still being loaded that will join the run. Those that were killed on their
// way in are counted as starting for ever, so this looks for it among the host's processes.
bool run_has_newcomer(struct ledger *ledger);

// Removes the file if the run has ended and nobody else is in it or on the way in.
void ledger_remove_if_unused(struct ledger *ledger);
