// A profile in memory. docs/profile.md describes each field as it is saved.
#pragma once

#include "formulas/routine.h"
#include "ledger/layers.h"
#include "report/model/machine.h"

#define PROFILE_FORMAT "flopspy-profile"
#define PROFILE_VERSION 1

// Text that is not known is NULL, and a line that is not known is 0.
struct place {
    const char *function;
    const char *file;
    const char *module;
    uint64_t offset;
    uint32_t line;
};

struct tally {
    flops_t flops;
    flops_t calls;
    uint64_t nanoseconds;
};

// What the lists of a profile hold begins with its tally, by which they are sorted.

struct profile_shape {
    struct tally tally;
    const char *text; // NULL for the shapes that were not kept apart
};

struct profile_frame {
    struct place place;
    size_t index;
};

struct profile_stack {
    struct tally tally;
    struct list frames; // innermost first
};

// What a library said of itself.
struct profile_build {
    const char *backend; // the library that did its work, of which the next two are
    const char *version;
    const char *kernel;
    const char *lapack_version;
    const char *vectors; // the newest vector instructions of the processor that it ran on
};

struct profile_library {
    struct tally tally;
    struct profile_build build;
    uint32_t fewest_threads; // of its parts
    uint32_t most_threads;
    const char *name;
    const char *path;
    size_t index;
};

struct profile_region {
    struct tally tally; // with the regions inside it
    const char *name;
    struct profile_region *parent;
    size_t index; // larger than its parent's
    size_t depth;
    bool is_inexact;
    flops_t entries;
    uint64_t wall_nanoseconds;
    struct list children;
};

// With the layers inside it. profile_finish() fills them in.
struct layer_figures {
    struct tally tally;
    flops_t passes[PASS_COUNT];
    bool is_inexact;
};

// A module, wherever it was called from.
struct profile_layer {
    struct layer_figures figures;
    const char *name;
    const char *class_name;
    const char *shapes; // of its first call
    flops_t parameters;
    flops_t runs; // of its forward pass
    size_t index;
};

// A layer, under those that called it.
struct profile_path {
    struct layer_figures figures;
    struct profile_layer *layer;
    struct profile_path *parent;
    flops_t runs;
    size_t index; // larger than its parent's
    size_t depth;
    struct list children; // as they first ran
};

struct profile_process {
    struct tally tally;
    const char *host;
    const char *rank;
    const char *command;
    uint32_t pid; // zero for those that were not kept apart
    size_t index;
};

// The calls of a site in one region, process and layer, and to one library. Each may be NULL.
struct profile_part {
    struct tally tally;
    struct profile_region *region;
    struct profile_process *process;
    struct profile_library *library;
    uint32_t threads; // that each call could use; zero if that is not known
    struct profile_path *path;
    enum pass pass; // forward leaves it to the site's direction
};

struct profile_site {
    struct tally tally;
    struct place place;
    const char *routine;
    const char *type;
    enum direction direction;
    const char *device;    // a GPU, or NULL
    const char *precision; // on that
    uint64_t peak;         // of that device in that precision, in FLOPs a second; zero if not known
    struct tally on_device; // the calls whose kernels were timed, and their time
    struct tally planning;  // the calls that came right after the making of a plan, and its time
    flops_t masked_flops;   // that are counted, though a mask spares them
    bool peak_is_measured;
    enum accuracy accuracy;
    bool time_sampled;
    bool lacks_transposes; // some of its shapes were saved without them
    struct list shapes;
    struct list stacks;
    struct list parts;
    struct map details; // finds those three, without a trip to the profile's large index
    size_t index;
};

// One call.
struct profile_event {
    struct profile_part part;
    const struct profile_site *site;
    const char *shape;
    uint64_t start; // from the profile's
    uint32_t thread;
};

// What had been spent by then, paused or not.
struct profile_point {
    flops_t flops;
    uint64_t nanoseconds;
};

// Each process's first step is taken for its warm-up.
struct profile_steps {
    flops_t count;
    struct tally later; // whose calls are steps
};

// Of a GPU, and explained by no counted call.
struct profile_kernel {
    uint64_t nanoseconds;
    const char *name;
};

// Code outside counted calls in which samples fell. Generated code has a module in brackets.
struct unseen_place {
    struct place place;
    struct place script; // the user's line of Python that led there, if it is known
    bool is_elementwise;
    uint64_t nanoseconds;
    uint64_t arithmetic_nanoseconds;
    flops_t likely_flops; // a rough guess, from that time and the width of the instructions
};

// Its times are of the CPU, in user space. The places may add up to less.
struct profile_unseen {
    const char *method; // NULL if the run was not sampled
    uint64_t samples;   // outside counted calls, as are the next two
    uint64_t nanoseconds;
    uint64_t arithmetic_nanoseconds;
    uint64_t nanoseconds_in_calls;
    struct list places; // the most arithmetic first, then the most time
    // These are set when profiles are loaded.
    bool is_partial;          // some of the runs were not sampled
    uint64_t cpu_nanoseconds; // of those that were
};

// Code outside counted calls that executed FLOPs.
struct audited_place {
    struct place place;
    bool is_elementwise;
    flops_t executed_flops;
};

struct profile_audit {
    bool was_made;
    flops_t executed_flops;
    flops_t executed_in_calls;
    flops_t undecoded_instructions;
    struct list places; // largest first
    // These are set when profiles are loaded.
    bool is_partial;       // some of the runs were not audited
    flops_t counted_flops; // the total of those that were
};

struct profile_warning {
    const char *code;
    const char *message;
};

struct profile_budget {
    flops_t limit;
    bool has_limit;
    bool exceeded;
    const char *action;
    const char *message; // about the first call that did not fit
    const char *name;    // in a store, or NULL
    flops_t elsewhere;   // what other runs had spent or leased of it
};

struct profile_rank {
    struct tally tally;
    uint32_t number;
    const char *host;
    const char *device; // its GPU, or NULL
    uint64_t wall_nanoseconds;
    uint64_t nanoseconds_at_peak; // that its work would take
    bool peak_is_estimate;
};

struct profile_job {
    const char *id;
    const char *launch;  // NULL if it has no name, or if there were several
    uint32_t launches;   // if several, each rank is a sum over them
    uint32_t world_size; // zero if not known
    bool is_mixed;       // profiles of other jobs were merged in, so the ranks are dropped
    struct list ranks;   // by number; one may be there twice
};

struct profile {
    struct arena *arena;
    const char *command;
    const char *host;
    const char *counted_by; // the release that ran it, or the oldest of several; NULL for this one
    uint64_t started_at;    // in seconds since 1970; zero if not known
    struct machine machine;
    bool complete;
    int exit_status; // -1 if not known
    uint64_t nanoseconds;
    uint64_t cpu_nanoseconds; // zero if not known
    uint64_t cpu_nanoseconds_in_calls;
    struct tally total;
    struct profile_budget budget;
    struct profile_job job;
    struct list sites;
    struct list frames;
    struct list libraries;
    struct list warnings;
    struct list regions;
    struct list outermost_regions;
    struct list layers;
    struct list paths;
    struct list outermost_paths;
    struct list processes;
    struct profile_steps steps;
    flops_t paused_flops; // not in the total
    struct list timeline;
    struct list events;
    flops_t events_dropped;
    uint64_t kernel_nanoseconds; // zero unless it was measured
    uint64_t kernel_nanoseconds_in_graphs;
    struct list kernels;
    struct profile_unseen unseen;
    struct profile_audit audit;
    const char *how_to_sample; // a line for a run that was not sampled, or NULL; not saved
    bool is_merge;             // several profiles are to be loaded into it
    const char *why_no_lines;  // if flopspy itself lacked the means; not saved

    struct map index; // of all that the functions below find
    struct text key;
};

void profile_init(struct profile *profile, struct arena *arena);

void tally_add(struct tally *sum, struct tally more);
struct tally tally_sum(struct list list); // of things that begin with their tally
void figures_add(struct layer_figures *sum, const struct layer_figures *more);
struct layer_figures figures_of(const struct profile_site *site, const struct profile_part *part);
const char *accuracy_name(enum accuracy accuracy);
const char *direction_name(enum direction direction); // NULL for none

// Each finds what the profile has under that key, or adds it. NULL if memory has run out. Text is
// not copied.
struct profile_site *profile_site(struct profile *profile, const struct profile_site *like);
struct profile_frame *profile_frame(struct profile *profile, const struct place *place);
struct profile_library *profile_library(struct profile *profile, const char *name,
                                        const char *path);
struct profile_region *profile_region(struct profile *profile, struct profile_region *parent,
                                      const char *name);
struct profile_layer *profile_layer(struct profile *profile, const struct profile_layer *like);
struct profile_path *profile_path(struct profile *profile, struct profile_path *parent,
                                  struct profile_layer *layer);
struct profile_process *profile_process(struct profile *profile,
                                        const struct profile_process *like);
void profile_warn(struct profile *profile, const char *code, const char *message);
void profile_drop_warnings(struct profile *profile, const char *code);

// The message of the first warning with that code, or NULL.
const char *profile_warning(const struct profile *profile, const char *code);

// These add what `more` holds.
void profile_add_kernel(struct profile *profile, const char *name, uint64_t nanoseconds);
void profile_add_shape(struct profile *profile, struct profile_site *site, const char *text,
                       struct tally more);
void profile_add_stack(struct profile *profile, struct profile_site *site, struct list frames,
                       struct tally more);
void profile_add_part(struct profile *profile, struct profile_site *site, struct profile_part more);
void profile_add_event(struct profile *profile, struct profile_event more);
void profile_add_point(struct profile *profile, struct profile_point more);

// Adds the sites up and puts the largest of everything first. Layers stay in their order.
void profile_finish(struct profile *profile);
void profile_sort_ranks(struct profile *profile);
void profile_sort_outside(struct profile *profile); // the places of samples and of an audit
