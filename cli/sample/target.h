// A process of the run as it is seen from outside: its memory, and which file each piece of its
// code is from. It goes on running meanwhile, so whatever is read may be out of date.
#pragma once

#include "base/arena.h"
#include "ledger/intervals.h"

struct mapping {
    uint64_t start, end, offset;
    const char *path; // NULL for generated code
    bool is_examined; // and so has the next two
    uint64_t base;    // what the loader added to its file's addresses
    ledger_ref module;
};

struct target {
    pid_t pid;
    int memory; // or -1
    uint64_t first_used, last_used;
    uint64_t pid_namespace;
    struct python_target *python; // see python.h; freed with free()

    // These are read again from time to time.
    uint64_t read_at;
    struct arena arena;
    struct list mappings;        // of code
    struct mapping *interpreter; // Python's, or NULL
};

// Valid until the next call.
struct target *target_of(pid_t pid, pid_t tid);

// In a container of its own, a thread knows itself by other numbers.
struct thread_id target_thread_id(const struct target *target, pid_t tid);

// Returns how many bytes could be read.
size_t target_read(const struct target *target, uint64_t address, void *bytes, size_t size);

// NULL if there is no code at the address.
struct mapping *target_mapping(struct target *target, pid_t tid, uint64_t address);

// Gives the mapping its base and its module.
void mapping_examine(struct mapping *mapping, const struct target *target, struct ledger *ledger);
