// What the text report and the page both show of arithmetic outside counted calls.
#pragma once

#include "report/model/profile.h"

enum { SPLIT_COUNTED, SPLIT_ARITHMETIC, SPLIT_REST, SPLIT_COUNT };

// Nanoseconds of CPU time, or executed FLOPs, which have no rest. The parts add up to the whole.
struct split {
    flops_t whole; // zero if there is nothing to show
    flops_t parts[SPLIT_COUNT];
    const char *scope; // what it is of, if that is not what the report's total is of; else ""
};

// Only if there are enough samples to mean something.
struct split split_of_samples(const struct profile *profile);
struct split split_of_audit(const struct profile *profile);

// A part in whole steps, such as per cents, that add up to `steps`.
unsigned split_steps(const struct split *split, int part, unsigned steps);

struct outside_row {
    struct place place;
    struct place script;
    bool is_elementwise;
    flops_t amount;     // of arithmetic, in the unit of its split
    size_t other_lines; // that have been added to it
};

// Largest first. Samples give none if their arithmetic is not worth a word.
struct list rows_of_samples(const struct profile *profile);
struct list rows_of_audit(const struct profile *profile);

// One row for the lines of each function, under the largest of them.
struct list rows_by_function(struct arena *arena, struct list rows);

// "grid.c:40 relax", "relax", or "in libgrid.so".
void outside_place_describe(struct text *text, const struct place *place);

// "libgrid.so", or "_sag_fast" for an extension of Python.
void module_describe(struct text *text, const char *module);

#define ELEMENTWISE_NOTE "Element-wise kernels are outside the total by convention."

// That so many instructions could not be decoded, and what follows from it.
// Whether they could hold a thousandth of the FLOPs. Most programs have a few, which compute
// nothing.
bool undecoded_matters(const struct profile_audit *audit);
void undecoded_describe(struct text *text, flops_t instructions);
