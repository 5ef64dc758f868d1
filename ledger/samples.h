// The samples of a run. They are kept here, and not by the `flopspy run` that takes them, because
// each rank of a job has its own, and any of those may be the one to report.
#pragma once

#include "ledger/records.h"

// The key of an entry of LIST_SAMPLES.
struct sample_key {
    ledger_ref stack; // the instruction, as if it were a call, and perhaps one frame of Python
    uint16_t is_under_python;
    uint16_t may_be_in_call; // a small one, or another thread's: only its function's name can tell
};

// Its data.
struct sample_counts {
    _Atomic uint64_t samples;
    _Atomic uint64_t nanoseconds;
    _Atomic uint64_t arithmetic_nanoseconds;
    _Atomic uint64_t likely_flops;
};

// Whether the file at that path provides counted routines.
bool ledger_has_library(const struct ledger *ledger, const char *path);
