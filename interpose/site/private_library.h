// Loading a library for flopspy's own use, in a way that the host cannot trip over.
#pragma once

struct import_replacement {
    const char *name; // NULL ends a list
    void *function;
};

// Returns a handle for dlsym(), or NULL. If the host has the library already, it is left as it is.
void *private_library_open(const char *name, const struct import_replacement *imports);
