// The processes that have computed. Unlike their seats, these records outlive them.
#pragma once

#include "ledger/members.h"
#include "ledger/records.h"

// Later processes share records without a name, so that a long run's ledger stays small.
#define MAX_NAMED_PROCESSES 1024

struct process_key {
    struct lineage lineage; // without a serial number or a parent if it has no name
    pid_t pid;
    ledger_ref command;
    ledger_ref rank;
};

// The calling process's record, or zero. It has a name if there is room, or if `insists`.
ledger_ref process_record(struct ledger *ledger, const struct lineage *lineage, const char *command,
                          bool insists);

// Once it has, its counters never change again. A record that processes share never ends.
bool process_has_ended(const struct ledger *ledger, const struct entry *process);

// An older record, or NULL. It passes over only those that have ended, and remembers the way.
const struct entry *process_skip_ended(const struct ledger *ledger, const struct entry *process);

bool covers_process(const struct ledger *ledger, struct coverage coverage, ledger_ref process);

// Calls `visit` for the covered calls that found no room for a site. Only their seat's latest
// holder is known.
void visit_siteless(const struct ledger *ledger, struct coverage coverage,
                    void (*visit)(const struct site *counts, void *data), void *data);

// Without what was done while counting was paused.
struct spending spending_of(const struct ledger *ledger, struct coverage coverage);

struct spending spending_of_run(const struct ledger *ledger, bool with_paused);

void process_mark_step(struct ledger *ledger, ledger_ref process, flops_t flops);
