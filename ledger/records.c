#include "ledger/records.h"

#include "base/hash.h"
#include "base/invariant.h"
#include "ledger/hold.h"
#include "ledger/warnings.h"

_Static_assert(sizeof(struct entry) + sizeof(struct site_key) + sizeof(ledger_ref) <= CACHE_LINE,
               "a site's counters begin one cache line after its entry, behind its link");

// The entries form a trie on their hashes, which never needs resizing and is read without the
// lock. Returns the link to the entry, or the empty one where it belongs.
static _Atomic ledger_ref *find_link(struct ledger *ledger, uint64_t hash, enum ledger_list list,
                                     const void *key, size_t size) {
    _Atomic ledger_ref *link = &ledger->index;
    struct entry *entry;
    for (uint64_t path = hash; (entry = ledger_at(ledger, *link)); path >>= 2) {
        if (entry->hash == hash && entry->list == list && entry->key_size == size &&
            memcmp(entry->key, key, size) == 0)
            break;
        link = &entry->children[path & 3];
    }
    return link;
}

static uint64_t hash_of(enum ledger_list list, const void *key, size_t size) {
    return hash_word(hash_bytes(key, size), list);
}

ledger_ref find_entry(struct ledger *ledger, enum ledger_list list, const void *key, size_t size) {
    return *find_link(ledger, hash_of(list, key, size), list, key, size);
}

static void add_to_process(struct ledger *ledger, const struct entry *entry) {
    bool is_site = entry->list == LIST_SITES;
    ledger_ref owner = is_site ? ((const struct site_key *)entry->key)->process
                               : ((const struct visits_key *)entry->key)->process;
    struct process_counts *process = entry_data(ledger_at(ledger, owner));
    if (process) {
        _Atomic ledger_ref *last = is_site ? &process->last_site : &process->last_visits;
        *previous_of_process(entry) = *last;
        *last = ledger_ref_of(ledger, entry);
    }
}

static ledger_ref intern_sized(struct ledger *ledger, enum ledger_list list, const void *key,
                               size_t key_size, size_t entry_size, enum ledger_need need) {
    INVARIANT(key_size <= UINT16_MAX);
    uint64_t hash = hash_of(list, key, key_size);
    ledger_ref found = *find_link(ledger, hash, list, key, key_size);
    if (found)
        return found;

    HOLD_LEDGER(ledger);
    _Atomic ledger_ref *link = find_link(ledger, hash, list, key, key_size);
    struct entry *entry = *link ? NULL : ledger_allocate(ledger, entry_size, need);
    if (entry) {
        entry->list = list;
        entry->key_size = (uint16_t)key_size;
        entry->hash = hash;
        memcpy(entry->key, key, key_size);
        ledger_append(ledger, list, entry);
        if (list == LIST_SITES || list == LIST_VISITS)
            add_to_process(ledger, entry);
        *link = ledger_ref_of(ledger, entry);
    }
    return *link;
}

ledger_ref intern(struct ledger *ledger, enum ledger_list list, const void *key, size_t size) {
    bool deep_stack = list == LIST_STACKS && size > sizeof(struct frame_key);
    return intern_sized(ledger, list, key, size, sizeof(struct entry) + size,
                        deep_stack ? NEED_DETAIL : NEED_SITE);
}

ledger_ref intern_text(struct ledger *ledger, const char *text) {
    return intern(ledger, LIST_TEXTS, text, strnlen(text, UINT16_MAX - 1) + 1);
}

static size_t data_offset(size_t key_size) {
    return (sizeof(struct entry) + key_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

ledger_ref intern_with_data(struct ledger *ledger, enum ledger_list list, const void *key,
                            size_t key_size, size_t data_size) {
    return intern_sized(ledger, list, key, key_size, data_offset(key_size) + data_size, NEED_SITE);
}

void *entry_data(const struct entry *entry) {
    return entry ? (char *)entry + data_offset(entry->key_size) : NULL;
}

struct site *intern_site(struct ledger *ledger, const struct site_key *key) {
    ledger_ref ref = intern_with_data(ledger, LIST_SITES, key, sizeof *key, sizeof(struct site));
    return site_of_entry(ledger_at(ledger, ref));
}

bool ledger_warn(struct ledger *ledger, const char *code, const char *message) {
    INVARIANT(warning_effect(code) != WARNING_UNKNOWN);
    struct warning_key key = {intern_text(ledger, code), intern_text(ledger, message)};
    ledger_ref latest = ledger->lists[LIST_WARNINGS];
    return key.code && key.message && intern(ledger, LIST_WARNINGS, &key, sizeof key) > latest;
}

flops_t row_flops(const struct row *row) {
    return flops_add(flops_multiply(row->unit, row->calls), row->extra);
}

const struct shape_row *site_previous_shape(const struct ledger *ledger,
                                            const struct shape_row *shape) {
    ledger_ref previous = shape->row.previous;
    return previous < ledger_ref_of(ledger, shape) ? ledger_at(ledger, previous) : NULL;
}

static void add_row(const struct row *row, struct spending *sum) {
    sum->flops = flops_add(sum->flops, row_flops(row));
    sum->calls += row->calls;
}

void site_add_spending(const struct ledger *ledger, const struct site *site, struct spending *sum) {
    add_row(&site->other, sum);
    FOR_EACH_SHAPE(shape, ledger, site) {
        add_row(&shape->row, sum);
    }
}

// One more shape is admitted whenever the "other" row has grown by an eighth of the site. So a
// shape that matters gets a row however late it comes, and the rows grow only with the logarithm.
static void raise_admission(const struct ledger *ledger, struct site *site) {
    struct spending total = {0};
    site_add_spending(ledger, site, &total);
    site->admit_at = flops_add(site->other.extra, total.flops / 8 + 1);
}

static struct row *add_shape(struct ledger *ledger, struct site *site, ledger_ref *link,
                             const int64_t *sizes, size_t sizes_size, flops_t unit) {
    struct ledger_hold hold;
    ledger_lock(ledger, &hold);
    struct shape_row *shape = ledger_allocate(ledger, sizeof *shape + sizes_size, NEED_DETAIL);
    ledger_unlock(ledger, &hold);
    if (!shape) {
        site->shape_count = MAX_SHAPES;
        return &site->other;
    }
    memcpy(shape->sizes, sizes, sizes_size);
    shape->row.unit = unit;
    shape->row.previous = site->last_shape;
    site->last_shape = ledger_ref_of(ledger, shape);
    *link = site->last_shape;
    if (++site->shape_count >= FREE_SHAPES)
        raise_admission(ledger, site);
    return &shape->row;
}

// The link to the shape's row, or the empty one where it belongs.
static ledger_ref *link_of_shape(const struct ledger *ledger, struct site *site,
                                 const int64_t *sizes, int size_count, flops_t unit) {
    uint64_t hash = 0;
    for (int i = 0; i < size_count; i++)
        hash = hash_word(hash, (uint64_t)sizes[i]);
    ledger_ref *link = &site->shape_index;
    for (struct shape_row *shape; (shape = ledger_at(ledger, *link)); hash >>= 1) {
        bool same = shape->row.unit == unit;
        for (int i = 0; same && i < size_count; i++)
            same = shape->sizes[i] == sizes[i];
        if (same)
            break;
        link = &shape->row.children[hash & 1];
    }
    return link;
}

struct row *site_find_row(const struct ledger *ledger, struct site *site, const int64_t *sizes,
                          int size_count, flops_t unit) {
    return ledger_at(ledger, *link_of_shape(ledger, site, sizes, size_count, unit));
}

struct row *site_row(struct ledger *ledger, struct site *site, const int64_t *sizes, int size_count,
                     flops_t unit) {
    bool is_admitted = site_admits(site, unit);
    if (!is_admitted && !site_may_have_row(site, sizes, size_count))
        return &site->other;
    ledger_ref *link = link_of_shape(ledger, site, sizes, size_count, unit);
    struct row *row = ledger_at(ledger, *link);
    if (row || !is_admitted)
        return row ?: &site->other;
    unsigned index = shape_filter_index(sizes, size_count);
    site->shape_filter[index / 64] |= (uint64_t)1 << index % 64;
    return add_shape(ledger, site, link, sizes, (size_t)size_count * sizeof *sizes, unit);
}

void row_add_sample(struct row *row, uint64_t nanoseconds) {
    // One slow sample, from a cold start or a lost time slice, must not stand for hundreds.
    uint64_t typical =
        row->timed_calls && row->last_sample < nanoseconds ? row->last_sample : nanoseconds;
    uint64_t untimed = row->calls > row->timed_calls ? row->calls - row->timed_calls - 1 : 0;
    row->nanoseconds += nanoseconds + untimed * typical;
    row->was_sampled |= untimed > 0;
    row->timed_calls = row->calls;
    row->last_sample = nanoseconds;
}

uint64_t row_nanoseconds(const struct row *row) {
    uint64_t calls = row->calls;
    uint64_t timed = row->timed_calls;
    uint64_t mean = timed ? row->nanoseconds / timed : 0;
    uint64_t typical = mean < row->last_sample ? mean : row->last_sample;
    // A GPU's rows have no samples, so their time is not extrapolated.
    return row->nanoseconds + (calls > timed ? (calls - timed) * typical : 0);
}

_Atomic uint64_t *intern_kernel(struct ledger *ledger, const char *name) {
    ledger_ref key = intern_text(ledger, name);
    ledger_ref ref =
        key ? intern_with_data(ledger, LIST_KERNELS, &key, sizeof key, sizeof(uint64_t)) : 0;
    return entry_data(ledger_at(ledger, ref));
}
