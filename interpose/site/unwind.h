// The native stack of a call.
#pragma once

#include "interpose/site/stack.h"

// Returns false if it could not.
bool stack_unwind(struct stack *stack, uintptr_t caller);

// For a hook: where on the stack the thread had last entered this library before it. Zero if the
// frames in between cannot be read.
uintptr_t stack_earlier_entry(void);

// Code has been loaded or unloaded.
void unwind_forget(void);
