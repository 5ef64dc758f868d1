// The binder: finds each object as it is loaded, and redirects the functions that its client
// claims. It knows no routine. docs/architecture.md says why it works at the provider.
#pragma once

#include "interpose/bind/binding.h"

// Returns whether it wants the function, and if so fills in the hook.
typedef bool claimer(struct object *object, const char *name, struct hook *hook);

struct bind_client {
    void (*found)(struct object *object); // before any of its functions is offered
    claimer *claim;
    // The object is redirected, as far as it could be. `file` is empty if it could not be read.
    void (*loaded)(struct object *object, const struct elf_file *file);
    void (*unloaded)(const struct object *object);
    void (*overwhelmed)(void); // there are more objects than the binder can keep track of
};

// Catches up with the objects that were loaded or unloaded since the last time.
void bind_scan(const struct bind_client *client);

// Runs `action` while no object can come or go.
void bind_with_objects(void (*action)(void *), void *argument);

// For such an action, or for a client's callback.
struct object *bind_object_at(uintptr_t address);
