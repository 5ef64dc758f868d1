// The binder: finds each object as it is loaded, and redirects the functions that its client
// claims. It knows no routine. docs/architecture.md says why it works at the provider.
#pragma once

#include "interpose/bind/binding.h"

// Returns whether it wants the function, and if so fills in the hook.
typedef bool claimer(struct object *object, const char *name, struct hook *hook);

struct bind_client {
    void (*found)(struct object *object); // before any of its functions is offered
    claimer *claim;
    void (*detoured)(const struct binding *binding, const char *name, bool is_made);
    // The object is redirected, as far as it could be. `file` is empty if it could not be read.
    void (*loaded)(struct object *object, const struct elf_file *file);
    void (*linked)(const struct object *object); // all that came with it are redirected too
    void (*unloaded)(const struct object *object);
    void (*overwhelmed)(void); // there are more objects than the binder can keep track of
};

// Catches up with the objects that were loaded or unloaded since the last time. It takes the
// loader's lock, so it is only for moments when the program has just taken that itself.
void bind_scan(const struct bind_client *client);

// Takes no lock. The caller must know that what lies at the address stays loaded meanwhile, as the
// code on its own stack does. NULL if that is no object, or one that no scan has met.
struct object *bind_object_at(uintptr_t address);
