// The native stack of a call.
#pragma once

#include "ledger/records.h"

// The return addresses from `caller` outwards. Returns their number, which is zero if it fails.
int unwind_stack(uintptr_t caller, uintptr_t frames[MAX_STACK_DEPTH]);

// For a hook: where on the stack the thread had last entered this library before it. Zero if the
// frames in between cannot be read.
uintptr_t stack_earlier_entry(void);

// Code has been loaded or unloaded.
void unwind_forget(void);
