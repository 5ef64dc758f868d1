// Executable memory near an object, for the trampolines of detours.
#pragma once

#include "interpose/bind/binding.h"

// Room that is not in use, or NULL. `reach` is how far the processor's jumps go.
void *pool_next(const struct object *object, size_t size, uintptr_t reach);

// Fills that room with a trampoline, and writes the jump to it over the start of the binding's
// function. From then on that function is run through `original`, which lies in the trampoline.
bool pool_install(struct binding *binding, const void *trampoline, size_t size, void *original,
                  const void *jump, size_t jump_size);
