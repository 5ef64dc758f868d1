// The counters of some of a run's processes at one moment. Two snapshots bound a span of the run,
// which can be reported at any later time.
#pragma once

#include "ledger/processes.h"
#include "ledger/regions.h"
#include "report/arena.h"

// Of a row, or of a region's visits.
struct reading {
    flops_t flops;
    uint64_t calls;
    uint64_t timed_calls;
    uint64_t nanoseconds;
    ledger_ref part;
};

struct snapshot {
    struct coverage coverage;
    uint64_t time;
    uint64_t event_count;
    size_t count;
    struct reading readings[];
};

struct span {
    const struct snapshot *start; // NULL for the start of the run
    const struct snapshot *end;
    bool is_traced;
};

// Returns the size that it needs. It is whole only if that is no more than `size`.
size_t snapshot_write(const struct ledger *ledger, struct coverage coverage, void *room,
                      size_t size);
const struct snapshot *snapshot_take(struct arena *arena, const struct ledger *ledger,
                                     struct coverage coverage);

// Reads a ledger's counters: as they are, or as they changed in a span.
struct reader {
    const struct ledger *ledger;
    const struct span *span; // NULL for all of the run so far
    struct arena *arena;
    struct map changes;
};

void reader_init(struct reader *reader, struct arena *arena, const struct ledger *ledger,
                 const struct span *span);
bool reader_covers(const struct reader *reader, ledger_ref process);
struct reading read_row(struct reader *reader, const struct row *row);
struct reading read_visits(struct reader *reader, const struct visits *visits);
