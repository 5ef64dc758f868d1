// Executable memory near the program, for the trampolines of detours.
#pragma once

#include "interpose/bind/object.h"

// Room that is not in use, or NULL. `reach` is how far the processor's jumps go.
void *pool_next(const struct object *executable, size_t size, uintptr_t reach);

// Fills that room.
bool pool_add(const void *code, size_t size);
