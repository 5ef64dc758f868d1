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
extern const struct system_hook descriptor_hooks[];
extern const struct system_hook exit_hooks[];
extern const struct system_hook runtime_exit_hooks[];
extern const struct system_hook spawn_hooks[];
extern const struct system_hook seccomp_hooks[];
extern const struct system_hook memory_lock_hooks[];
extern const struct system_hook openmp_hooks[];

void system_prepare(void);
void system_notice(struct object *object);
claimer system_claim;

bool starts_programs(const struct binding *binding);

// For each object that is loaded.
void go_inspect(const struct object *object, const struct elf_file *file);

// Before a scan.
void loader_note_scan(void);

void bypass_thread_sanitizer(void);
