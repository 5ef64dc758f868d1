// A run is opened either by `flopspy run` or by the preloaded library, and both must decide alike:
// whether it lies inside another run or is shared with other ranks, whether it needs a companion
// process for a store or metrics, and whether a failure must keep the program from starting.
#pragma once

#include "session/files.h"
#include "settings/launcher.h"

#define COMPANION_SUBCOMMAND "accompany-run"

static inline bool needs_companion(const struct settings *settings) {
    return settings->store_name[0] || settings->metrics_pattern[0];
}

struct opening {
    const struct settings *settings;
    const struct typed_settings *typed;
    enum run_search found; // what the search for an enclosing run gave, and its errno
    int error;
    const char *command; // the arguments, each ended by a zero
    size_t command_size;
    void (*say)(const char *message);
    const char *command_path; // of flopspy's own, for a companion; or NULL
    bool is_private;
    bool is_for_pool;
    bool has_begun;      // the program has, so it is too late to refuse it
    bool adopts_orphans; // the program does, as the first of a container
};

enum opening_result {
    OPENING_DONE,
    OPENING_FAILED,  // it has been said; the program may run without a run of its own
    OPENING_REFUSED, // the program must not start, and `problem` says why
};

enum opening_result run_open(struct run_chain *chain, const struct opening *opening,
                             struct problem *problem);

// Drops the budget and the files that belong to the enclosing runs. Returns whether a budget or a
// file is left, so that a run opens inside them.
bool run_drop_inherited(const struct run_chain *chain, struct settings *settings,
                        const struct typed_settings *typed);

// Whether this process does, as a container's first or as a subreaper.
bool adopts_orphans(void);

// If so, `note` says that.
bool budget_covers_part(const struct settings *settings, const struct placement *placement,
                        struct problem *note);
