// A run's last words: its text report and its profile, sent where its settings say.
#pragma once

#include "ledger/ledger.h"
#include "report/model/symbols.h"

// Adds what the ledger does not hold to a finished profile, before that is written.
struct amendment {
    void (*apply)(struct amendment *self, struct profile *profile);
};

struct ending {
    int exit_status;
    bool killed;
    bool keep_profile_if_empty;  // a run with no counted call leaves an existing profile alone
    int console;                 // the run's standard error, or -1
    struct amendment *amendment; // or NULL
};

// Does nothing if the run has reported already. Returns false if something could not be written.
bool publish(struct ledger *ledger, struct ending ending, resolver *resolve);

// Where one of the run's files goes. NULL if that is too long.
const char *run_path(struct arena *arena, const struct ledger *ledger, const char *pattern);

// Saves the profile of some of a job's ranks at *path. If that holds other ranks of the job, the
// name gets this one's lowest rank, and *path is changed. Returns an errno, or zero.
int part_save(const struct text *json, const struct profile_job *job, const char **path);
