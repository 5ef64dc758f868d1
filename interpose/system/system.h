// Hooks in the C library, the unwinder and the OpenMP runtimes. They count nothing, and keep the
// count right.
#pragma once

#include "interpose/bind/bind.h"

struct system_hook {
    const char *name; // NULL ends a table
    handler *handle;
    uint8_t words;
    const void *data;
};

extern const struct system_hook loader_hooks[];
extern const struct system_hook exit_hooks[];
extern const struct system_hook unwinder_hooks[];
extern const struct system_hook spawn_hooks[];
extern const struct system_hook openmp_hooks[];

void system_notice(struct object *object);
claimer system_claim;

// Before a scan.
void loader_note_scan(void);

void bypass_thread_sanitizer(void);
