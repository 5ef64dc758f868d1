// What a sample says, and where that is kept.
#pragma once

#include "cli/sample/sample.h"
#include "ledger/ledger.h"

void sample_record(struct ledger *ledger, const struct sample *sample);
