// The three ways in which a function's callers are sent to its binding.
#pragma once

#include "interpose/bind/bind.h"

struct span {
    uintptr_t lowest;
    uintptr_t highest;
};

// For functions linked into the executable: a jump at their entry.
void redirect_linked_functions(struct object *object, const struct elf_file *file,
                               const struct bind_client *client);

// For all later look-ups: the exported symbol's value. Widens `redirected` to the functions.
void redirect_exports(struct object *object, claimer *claim, struct span *redirected);

// For look-ups already made: the slots that hold their results, if those lie in the span.
void redirect_slots(struct object *object, struct span targets);

// Where one of the object's imports leads, or NULL if that is not bound yet.
void *import_target(const struct object *object, const char *name);

// Points one of the object's imports at another function.
void redirect_import(const struct object *object, const char *name, void *replacement);
