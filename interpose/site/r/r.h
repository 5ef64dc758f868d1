// Under R a native stack shows only the interpreter, so a call's site is taken from R's contexts,
// as Rprof() does. R runs on one thread. Only that one reads them, while it is inside the call, so
// they hold still.
#pragma once

#include "interpose/bind/object.h"
#include "interpose/site/script.h"

struct r_frame {
    const struct r_context *context; // of the function; NULL at the top level
    const struct r_value *srcref;    // NULL if R kept none
    bool is_statement;               // the one that the console runs
};

struct r_stack {
    uint64_t hash;
    int depth;
    struct r_frame frames[MAX_SCRIPT_DEPTH]; // innermost first
};

// The object that holds the interpreter, or NULL.
extern struct object *_Atomic r_object;

struct hook;

// For each function that an object defines, and each object that goes.
bool r_claim(struct object *object, const char *name, struct hook *hook);
void r_note_unloaded(const struct object *object);

// Unless `whole`, it stops at the user's line. Returns false if the thread runs no R code.
bool r_capture(struct r_stack *stack, uintptr_t caller, bool whole);

// While the frame still runs.
void r_describe(struct r_frame frame, struct script_place *place);

// The hash that r_capture() gives a stack that ends at the user's line. Zero if there is none.
uint64_t r_stack_hash(uintptr_t caller);
