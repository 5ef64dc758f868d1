// The counters of some of a run's processes at one moment. Two snapshots bound a span of the run,
// which can be reported at any later time. Both leave out the processes that had ended before the
// span, so that it costs the same however many workers have come and gone.
#pragma once

#include "base/arena.h"
#include "ledger/processes.h"
#include "ledger/regions.h"

// Other threads may add rows between measuring a snapshot and taking it.
#define SPARE_ROOM 4096

// Python keeps snapshots, and aligns them only for a word.
typedef flops_t loosely_aligned_flops __attribute__((aligned(8)));

enum part_kind { PART_ROW, PART_VISITS, PART_PROCESS };

// Of a row, or of a region's visits. That of a process only says that the snapshot has it.
struct reading {
    loosely_aligned_flops flops;
    uint64_t calls;
    uint64_t timed_calls;
    uint64_t nanoseconds;
    ledger_ref part;
    ledger_ref site; // a row's, if it has one
    enum part_kind kind;
    bool is_final; // its process had ended, so a span that starts here leaves it out
};

struct snapshot {
    struct coverage coverage;
    uint64_t time;
    uint64_t event_count;
    ledger_ref newest_process;
    size_t count;
    struct reading readings[];
};

struct span {
    const struct snapshot *start; // NULL for the start of the run
    const struct snapshot *end;
    bool is_traced;
};

// The end of a span that began at `start`, which may also start the next. With no `start`, the
// start of a first span. Returns the size that it needs, and is whole only if `size` is enough.
size_t snapshot_write(const struct ledger *ledger, struct coverage coverage,
                      const struct snapshot *start, void *room, size_t size);

// The end of a span that began with the run.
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
