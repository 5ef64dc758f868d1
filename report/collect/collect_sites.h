// The part of collecting that reads sites, with their regions, processes and events.
#pragma once

#include "report/collect/snapshot.h"
#include "report/model/symbols.h"

void collect_sites(struct profile *profile, struct reader *reader, resolver *resolve,
                   bool with_events);
