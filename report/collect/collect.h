// Reads a ledger into a profile. The run may still be going.
#pragma once

#include "report/collect/snapshot.h"
#include "report/model/symbols.h"

// Without a span, it is all of the run so far.
void profile_collect(struct profile *profile, struct ledger *ledger, const struct span *span,
                     resolver *resolve);

// Only the counts and the warnings so far, for a watcher outside the run.
void profile_glimpse(struct profile *profile, const struct ledger *ledger, resolver *resolve);

// A step of both.
void collect_sites(struct profile *profile, struct reader *reader, resolver *resolve,
                   bool with_events);
