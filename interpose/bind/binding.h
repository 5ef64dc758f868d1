// A binding stands between the callers of one function and that function.
#pragma once

#include "arch.h"
#include "interpose/bind/object.h"

// Returns a function to jump to with the frame's arguments, as if the caller had called that. Or
// makes the call itself, with arch_call(), and returns NULL.
typedef void *handler(struct binding *binding, struct call_frame *frame);

// What a client of the binder wants done with a function.
struct hook {
    handler *handle;
    const void *data;
    _Atomic uint8_t words;    // how many integer and pointer arguments it takes
    bool is_math;             // worth a detour, and a warning if it cannot be redirected
    bool needs_detour;        // though it is no math
    bool is_doubtful;         // its name may be anybody's, so the hook of an alias is preferred
    _Atomic uint8_t state[4]; // the client's, which threads may settle at once
};

struct binding {
    void (*entry)(void); // where the stub jumps: arch_enter, or a wrapper of the client's
    struct hook hook;
    void *real;
    struct object *object;   // NULL if the binding is free
    const Elf64_Sym *symbol; // NULL for a detour
    _Atomic uint32_t next;   // in its hash chain or the free list, plus one
};

_Static_assert(sizeof(struct binding) == BINDING_SIZE &&
                   offsetof(struct binding, hook.handle) == BINDING_HANDLER &&
                   offsetof(struct binding, real) == BINDING_REAL,
               "the assembly knows this layout");

static inline uintptr_t frame_word(const struct call_frame *frame, size_t index) {
    return index < REGISTER_WORDS ? frame->registers[index] : frame->stack[index - REGISTER_WORDS];
}

static inline void *frame_pointer(const struct call_frame *frame, size_t index) {
    return (void *)frame_word(frame, index);
}

// From now on, calls go straight to the function.
void binding_stand_down(struct binding *binding);
void binding_resume(struct binding *binding, handler *handle);
void bindings_stand_down_unless(bool (*is_kept)(const struct binding *binding));

// NULL if the stubs have run out.
struct binding *binding_create(struct object *object, void *real, const struct hook *hook);
void bindings_retire(const struct object *object);
struct binding *binding_of_function(const void *real);
struct binding *binding_with_data(const void *real, const void *data);

// The binding of the object's exported function that holds the address, if that was redirected.
const struct binding *binding_around(const struct object *object, const void *address);

const void *binding_stub(const struct binding *binding);
struct binding *binding_of_stub(const void *address);

// The exported function of that name as the object defines it, without any stub; or NULL.
void *object_function(const struct object *object, const char *name);
void *object_variable(const struct object *object, const char *name);
