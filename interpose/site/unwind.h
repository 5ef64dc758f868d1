// The native stack of a call.
#pragma once

#include "interpose/site/stack.h"

// Loads libunwind, once. Without it, a stack is just the direct caller.
void unwind_load(void);

// Returns false if it could not.
bool stack_unwind(struct stack *stack, uintptr_t caller);

void unwind_note_loaded(const struct object *object);
void unwind_note_unloaded(const struct object *object);
