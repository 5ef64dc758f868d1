// A tripwire warns at a function's first call, and then stands down. It only jumps on, so it needs
// to know nothing of the function's arguments.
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

void blind_spot_warn(const struct blind_spot *spot);

// The same while an object is being loaded, when the process may still be quiet.
void blind_spot_warn_at_load(const struct blind_spot *spot);

// For a claimer. Returns false if `spot` is NULL.
bool tripwire_hook(const struct blind_spot *spot, struct hook *hook);

// What to call in the function's place.
void *tripwire_around(struct object *owner, void *function, const struct blind_spot *spot);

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
