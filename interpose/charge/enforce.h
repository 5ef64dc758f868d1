// The budget's actions. `index` is the run whose budget the call does not fit.
#pragma once

#include "interpose/charge/call.h"

// For the first call past a budget that warns or signals.
void enforce_announce(int index, const struct call *call, uintptr_t caller, flops_t spent);

// Signals the programs that have not had their signal yet.
void enforce_signals(void);

_Noreturn void enforce_stop(int index, const struct call *call, uintptr_t caller, flops_t spent);

// Ends this process if its program has been stopped.
void stop_if_program_stopped(void);
