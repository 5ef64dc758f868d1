// The native stack of a call.
#pragma once

#include "interpose/bind/object.h"
#include "ledger/hash.h"

// Room for the frames of flopspy's own, which are captured and then dropped.
#define OWN_FRAMES 12

struct stack {
    uint64_t hash;
    int depth;
    uintptr_t frames[MAX_STACK_DEPTH + OWN_FRAMES]; // return addresses, innermost first
};

// Loads libunwind, once. Without it, a stack is just the direct caller.
void unwind_load(void);

// Returns false if it could not.
bool stack_unwind(struct stack *stack, uintptr_t caller);

static inline void stack_capture(struct stack *stack, uintptr_t caller, bool whole) {
    if (whole && stack_unwind(stack, caller))
        return;
    stack->hash = hash_word(0, caller);
    stack->depth = 1;
    stack->frames[0] = caller;
}

void unwind_note_loaded(const struct object *object);
void unwind_note_unloaded(const struct object *object);
