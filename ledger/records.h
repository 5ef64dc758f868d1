// What a run has counted: sites, their shapes, and the names that they refer to.
#pragma once

#include "base/hash.h"
#include "ledger/ledger.h"

#define MAX_SHAPE_SIZES 13
#define MAX_STACK_DEPTH 64
#define MASK_STEPS 1024 // few, since each makes a site
#define SHAPE_FILTER_INDEX_BITS 9

// A site's first shapes all get rows. Later ones must earn theirs.
#define FREE_SHAPES 16
#define MAX_SHAPES 64

// Whatever is interned begins with this, and is stored once however often it is asked for.
struct entry {
    ledger_ref previous;
    uint16_t list;
    uint16_t key_size;
    uint64_t hash;
    _Atomic ledger_ref children[4];
    char key[];
};

// The keys of interned entries. They have no padding, because they are compared as bytes.

struct module_key {
    uint64_t modified; // tells versions of a file apart when it has no build id
    ledger_ref path;
    ledger_ref build_id; // in hexadecimal
};

struct library_key {
    ledger_ref module;
    ledger_ref name;
};

// Texts, as in struct library_build.
struct build_key {
    ledger_ref backend;
    ledger_ref version;
    ledger_ref kernel;
    ledger_ref lapack_version;
};

struct routine_key {
    ledger_ref name;
    ledger_ref type;
    ledger_ref shape;  // how its sizes read; see struct formula
    ledger_ref device; // a GPU's name, or none
    struct build_key build;
    uint16_t threads; // that the library could use, or zero
    uint16_t masked;  // see struct operation
    uint8_t accuracy;
    uint8_t direction;
    uint16_t precision;
};

// A stack is an array of these, innermost first. A Python frame has a function, its file's name
// for a module, and its line for an offset.
struct frame_key {
    uint64_t offset; // of a return address in its module, or the address if that is unknown
    ledger_ref module;
    ledger_ref function;
};

struct warning_key {
    ledger_ref code;
    ledger_ref message;
};

enum site_timing {
    SITE_TIMED,
    SITE_SAMPLED,  // its calls are too small to time them all
    SITE_REPLAYED, // by launches of a graph, in which they cannot be told apart
};

// interpose/state/context.h describes these. A site has none if all are zero.
struct context_key {
    ledger_ref region;
    ledger_ref layer;
    uint16_t pass;
    uint16_t padding;
    uint32_t strand;
};

// Each thread's seat has sites of its own, so that counting needs no atomic operation.
struct site_key {
    ledger_ref thread;
    ledger_ref routine;
    ledger_ref library;
    ledger_ref stack;
    ledger_ref process;
    ledger_ref context;
    uint8_t timing; // enum site_timing
    uint8_t size_count;
    uint16_t paused;
};

// The calls of one shape. Their FLOPs are calls × unit + extra.
struct row {
    uint64_t calls;
    uint64_t timed_calls; // how many of them `nanoseconds` stands for
    uint64_t nanoseconds;
    uint64_t last_sample;
    flops_t unit;
    flops_t extra;
    ledger_ref previous;
    ledger_ref children[2];
    bool was_sampled;
};

struct shape_row {
    struct row row;
    int64_t sizes[];
};

struct site {
    struct row other; // the shapes that have no row
    flops_t admit_at; // what `other` must reach for one more shape to get a row
    _Atomic ledger_ref last_shape;
    ledger_ref shape_index;
    uint32_t shape_count;
    // A clear bit spares a search for a shape with no row.
    uint64_t shape_filter[(1 << SHAPE_FILTER_INDEX_BITS) / 64];
    uint64_t planned_calls; // that came right after the making of a plan
    uint64_t planning_nanoseconds;
};

static inline void site_add_planning(struct site *site, uint64_t nanoseconds) {
    site->planned_calls++;
    site->planning_nanoseconds += nanoseconds;
}

struct step_mark {
    flops_t flops;
    uint64_t time;
};

struct process_counts {
    _Atomic ledger_ref last_site; // see FOR_EACH_OF_PROCESS
    _Atomic ledger_ref last_visits;
    _Atomic ledger_ref member;   // the seat that it had, if the record is its alone
    _Atomic ledger_ref shortcut; // an older record; the processes between the two have ended
    uint64_t steps;
    struct step_mark first_step;
    struct step_mark last_step;
};

struct visits_key {
    ledger_ref region; // or a layer
    ledger_ref process;
};

struct spending {
    flops_t flops;
    uint64_t calls;
};

static inline const void *entry_key(const struct ledger *ledger, ledger_ref ref) {
    const struct entry *entry = ledger_at(ledger, ref);
    return entry ? entry->key : NULL;
}

static inline struct context_key context_of_site(const struct ledger *ledger,
                                                 const struct site_key *site) {
    const struct context_key *key = entry_key(ledger, site->context);
    return key ? *key : (struct context_key){0};
}

// These return zero if the ledger is full.
ledger_ref intern(struct ledger *ledger, enum ledger_list list, const void *key, size_t size);
ledger_ref intern_text(struct ledger *ledger, const char *text);
struct site *intern_site(struct ledger *ledger, const struct site_key *key);

// For an entry whose key is followed by zeroed data, on cache lines of its own.
ledger_ref intern_with_data(struct ledger *ledger, enum ledger_list list, const void *key,
                            size_t key_size, size_t data_size);
void *entry_data(const struct entry *entry);

// Adds nothing.
ledger_ref find_entry(struct ledger *ledger, enum ledger_list list, const void *key, size_t size);

static inline struct site *site_of_entry(const struct entry *entry) {
    return entry_data(entry);
}

static inline const struct entry *entry_of_site(const struct site *site) {
    return (const struct entry *)((const char *)site - CACHE_LINE);
}

// A process's sites form a list, and so do its visits. The link is the word before an entry's data.
static inline ledger_ref *previous_of_process(const struct entry *entry) {
    return (ledger_ref *)entry_data(entry) - 1;
}

#define FOR_EACH_OF_PROCESS(each, ledger, last) \
    for (const struct entry *each = ledger_at(ledger, last); each; \
         each = ledger_at(ledger, *previous_of_process(each)))

// Returns whether the warning is new.
bool ledger_warn(struct ledger *ledger, const char *code, const char *message);

// A shape's bit in its site's filter. Zeros at the end of `sizes` do not change it.
static inline unsigned shape_filter_index(const int64_t *sizes, int size_count) {
    uint64_t hash = 0;
    for (int i = size_count - 1; i >= 0; i--)
        hash = (hash + (uint64_t)sizes[i]) * HASH_MULTIPLIER;
    return (unsigned)(hash >> (64 - SHAPE_FILTER_INDEX_BITS));
}

// If not, it certainly has no row.
static inline bool site_may_have_row(const struct site *site, const int64_t *sizes,
                                     int size_count) {
    unsigned index = shape_filter_index(sizes, size_count);
    return site->shape_filter[index / 64] >> index % 64 & 1;
}

// Whether a shape that has no row has earned one with a call of this price.
static inline bool site_admits(const struct site *site, flops_t unit) {
    return site->shape_count < MAX_SHAPES && flops_add(site->other.extra, unit) >= site->admit_at;
}

// The row of this shape and price, or NULL.
struct row *site_find_row(const struct ledger *ledger, struct site *site, const int64_t *sizes,
                          int size_count, flops_t unit);

// The row for a call of this shape and price: its own, or the site's "other". For the site's
// thread only.
struct row *site_row(struct ledger *ledger, struct site *site, const int64_t *sizes, int size_count,
                     flops_t unit);

const struct shape_row *site_previous_shape(const struct ledger *ledger,
                                            const struct shape_row *shape);

#define FOR_EACH_SHAPE(shape, ledger, site) \
    for (const struct shape_row *shape = ledger_at(ledger, (site)->last_shape); shape; \
         shape = site_previous_shape(ledger, shape))

void site_add_spending(const struct ledger *ledger, const struct site *site, struct spending *sum);

static inline void row_add_flops(struct row *row, flops_t flops) {
    row->extra = flops_add(row->extra, flops);
}

flops_t row_flops(const struct row *row);

// Accounts for the row's untimed calls, the latest of which took `nanoseconds`.
void row_add_sample(struct row *row, uint64_t nanoseconds);
uint64_t row_nanoseconds(const struct row *row);

// The nanoseconds of the kernels of that name that no counted call explains. NULL if there is no
// room.
_Atomic uint64_t *intern_kernel(struct ledger *ledger, const char *name);
