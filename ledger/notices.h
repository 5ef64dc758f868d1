// Which process had cause for a warning, and when. The run's report lists every warning, but a
// block that a program measures is told only of those that concern it.
#pragma once

#include "ledger/processes.h"

struct notice {
    struct lineage lineage;
    struct warning_key warning;
    uint32_t lasts; // it holds for as long as the process lives, and for its forks
};

void notice_add(struct ledger *ledger, const struct lineage *lineage, const char *code,
                const char *message, bool lasts);

// Whether an entry of LIST_NOTICES concerns what a process, and perhaps its workers, have done
// since a time on the monotonic clock.
bool notice_concerns(const struct ledger *ledger, const struct entry *entry,
                     const struct lineage *process, bool with_workers, uint64_t since);
