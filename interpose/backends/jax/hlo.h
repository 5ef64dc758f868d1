// Reads the text of an XLA module. It is a list of computations, each of which comes after those
// that it calls, and has one instruction on each line:
//
//     ROOT %dot.3 = f32[10,20]{1,0} dot(%x, %y), lhs_contracting_dims={1}, metadata={...}
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define HIGHEST_RANK 32

struct instruction {
    const struct computation *computation;
    // Each of these goes on to the end of the line.
    const char *shape;
    const char *opcode;
    const char *operands; // after the parenthesis
    const char *attributes;
};

struct computation {
    struct module *module;
    const char *name;
    struct list instructions;
    struct map by_name;
    const struct instruction *root;
    struct list work; // that program.c finds in it
};

struct module {
    struct arena *arena;
    const char *header;
    struct list computations;
    struct map by_name;
    const struct computation *entry;
};

// Ends each line of the text, and keeps pointers into it. False if it is no module.
bool module_read(struct module *module, struct arena *arena, char *text);

bool has_opcode(const struct instruction *instruction, const char *opcode);

// Each takes NULL too, and returns NULL if there is none.
const struct instruction *operand_of(const struct instruction *instruction, int64_t number);
const struct computation *computation_at(const struct module *module, const char *name);

// What follows `name=`, outside quotes and among the first attributes, where XLA puts its own.
const char *attribute_in(const char *text, const char *name);

struct sizes {
    int count;
    int64_t at[HIGHEST_RANK];
};

// Such as {1,2}, [3,4] or 5x6. It has none if the text is NULL.
struct sizes sizes_in(const char *text);
int64_t number_in(const char *text, int64_t otherwise);

// Of an instruction whose result is one array.
struct sizes sizes_of(const struct instruction *instruction);
const char *type_of(const struct instruction *instruction);
