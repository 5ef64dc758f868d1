// A tripwire warns when a function is called. It only jumps on, so it needs to know nothing of the
// function's arguments. It stays armed, since each block that meets it must be told.
#pragma once

#include "interpose/bind/binding.h"

struct blind_spot {
    const char *what; // begins a sentence
    const char *remedy;
};

#define LOWER_BOUND "Read the total as a lower bound."

// Reached by several ways, and warned of once.
extern const struct blind_spot unseen_fft;
extern const struct blind_spot unseen_sparse;

// A sparse factorisation that does either all its work through the BLAS or none. It is warned of
// only if it made no counted call.
extern const struct blind_spot unseen_unless_blas;

// It has just been used. Saying so again costs next to nothing.
void blind_spot_warn(const struct blind_spot *spot);

// For one whose use cannot be seen, so that from now on any count may lack its work.
void blind_spot_warn_for_good(const struct blind_spot *spot);

// For an operation that is counted at its greatest lengths, since the true ones lie on a GPU.
void warn_of_upper_bound(struct operation *operation);

// More than any factorisation takes. SuperLU's has 14.
#define SOLVER_WORDS 20

// SuperLU leaves its larger blocks to the BLAS. With fewer FLOPs there, most of the work was its
// own.
#define LEAST_FLOPS_OF_A_ROW 20

// Makes the call, and warns if the counted calls inside it came to less.
void warn_unless_it_counts(const struct binding *binding, struct call_frame *frame,
                           uint64_t least_flops, const struct blind_spot *spot);

// For a claimer. Returns false if `spot` is NULL.
bool tripwire_hook(const struct blind_spot *spot, struct hook *hook);

// The same for a function that sets up what later computes unseen. It warns for good.
bool tripwire_on_set_up(const struct blind_spot *spot, struct hook *hook);

struct watched_name {
    const char *prefix; // NULL ends a table
    const struct blind_spot *spot;
};

const struct blind_spot *watched_find(const struct watched_name *table, const char *name);

// The same for the names of every function of every library, most of which it turns away unread.
// Only for a scan.
struct name_filter {
    const struct watched_name *table;
    size_t width;         // of the shortest prefix, once the rest is built
    uint64_t seconds[64]; // for each first letter, a bit for each that follows it
    uint64_t bits[128];
};

const struct blind_spot *filter_find(struct name_filter *filter, const char *name);
