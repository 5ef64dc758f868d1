// What a sample says, and where that is kept.
#pragma once

#include "cli/sample/sample.h"
#include "ledger/ledger.h"

// Returns whether more like it are worth hearing of at once.
bool sample_record(struct ledger *ledger, const struct sample *sample);
