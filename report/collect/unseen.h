// From a ledger's samples to the places of a profile.
#pragma once

#include "ledger/ledger.h"
#include "report/model/symbols.h"

// For a whole run.
void unseen_collect(struct profile *profile, const struct ledger *ledger, resolver *resolve);

// Points a run or block that could not be sampled to `flopspy run`, if there may be much to find.
void unseen_advise(struct profile *profile, const struct ledger *ledger, bool is_block);
