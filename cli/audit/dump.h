// One file of callgrind's: how often each instruction ran, in which function, and under which
// callers. Valgrind's manual describes the format. Only what valgrind.c asks for is read.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"

// A function with some of its callers.
struct context {
    const char *name;      // of the function; callgrind makes up a number for one that has none
    struct list chain;     // contexts that stand for the function and its callers, innermost first
    const char *object;    // its file, or NULL if callgrind does not know it
    bool has_lines;        // there is debugging information for it
    struct list calls;     // that it made
    struct list callers;   // calls too
    uint32_t instructions; // different ones that ran

    // Filled in by inside.c.
    bool opens_call;
    bool runs_inside;
    bool runs_outside;
    double share_inside;
};

struct call {
    struct context *from;
    struct context *to;
    uint64_t instructions; // that ran until it returned
};

// The address is one of the object's file, or else of the process.
typedef void instruction_reader(void *reader, struct context *context, uint64_t address,
                                uint64_t times);

// Adds to `contexts`. Returns false if the file was cut short.
bool dump_read(struct arena *arena, FILE *file, struct list *contexts, instruction_reader *read,
               void *reader);
