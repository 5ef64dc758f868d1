// Under Python, a native stack shows only the interpreter, so a call's site is taken from the
// Python frames. Asking for them would need the GIL, which a math call has often released, and a
// link to one version of libpython. So they are read straight from memory. That is safe because the
// calling thread is inside a native call, and its frames hold still.
#pragma once

#include <limits.h>

#include "interpose/bind/object.h"
#include "interpose/site/script.h"

struct python_frame {
    const void *code;
    uintptr_t position;
};

struct python_stack {
    uint64_t hash;
    int depth;
    bool has_user;
    struct python_frame frames[MAX_SCRIPT_DEPTH]; // innermost first
};

// The object that holds the interpreter, or NULL.
extern struct object *_Atomic python_object;

// For each function that an object defines, and each object that goes.
void python_notice(struct object *object, const char *name);
void python_note_unloaded(const struct object *object);

// During a scan, once there is a math library. Other Python processes are left untouched.
void python_keep_frames_mapped(void);

// Unless `whole`, it stops at the user's line. Returns false if the thread runs no Python code.
bool python_capture(struct python_stack *stack, bool whole);

// Whether the innermost frame is that of the function, in a file whose name ends so.
bool python_is_in(const char *function, const char *file);

// While the frame still runs.
void python_describe(struct python_frame frame, struct script_place *place);

// The frames that were last hashed, which are quicker to compare than to hash again.
struct python_memo {
    uint64_t hash;
    uint64_t deaths; // of code objects, by then
    size_t count;
    struct remembered_frame {
        const void *address;
        struct python_frame frame; // as it lies, with its tags
    } frames[32];
};

// The hash that python_capture() gives a stack that ends at the user's line. Zero if there is none.
uint64_t python_stack_hash(struct python_memo *memo);
