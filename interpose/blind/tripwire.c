#include "interpose/blind/tripwire.h"

#include "interpose/call.h"
#include "interpose/run.h"
#include "ledger/hash.h"

#define FILTER_BITS (sizeof((struct name_filter *)0)->bits * 8)

const struct blind_spot unseen_fft = {"An FFT library", LOWER_BOUND};
const struct blind_spot unseen_sparse = {"A sparse matrix library", LOWER_BOUND};

void blind_spot_warn(const struct blind_spot *spot) {
    run_warn("blind_spot",
             "%s computes out of sight, so its work is in neither the total nor a budget. %s",
             spot->what, spot->remedy);
}

void blind_spot_warn_at_load(const struct blind_spot *spot) {
    run_wake();
    blind_spot_warn(spot);
}

static void *on_tripped(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    // Inside a counted call, the work is paid for.
    if (!thread.nesting.running) {
        blind_spot_warn(binding->hook.data);
        binding_stand_down(binding);
    }
    return binding->real;
}

bool tripwire_hook(const struct blind_spot *spot, struct hook *hook) {
    if (spot)
        *hook = (struct hook){.handle = on_tripped, .data = spot};
    return spot;
}

void *tripwire_around(struct object *owner, void *function, const struct blind_spot *spot) {
    struct hook hook;
    struct binding *binding =
        tripwire_hook(spot, &hook) ? binding_create(owner, function, &hook) : NULL;
    if (!binding)
        blind_spot_warn(spot);
    return binding ? (void *)binding_stub(binding) : function;
}

const struct blind_spot *watched_find(const struct watched_name *table, const char *name) {
    for (; table->prefix; table++) {
        size_t same = 0;
        while (table->prefix[same] && table->prefix[same] == name[same])
            same++;
        if (!table->prefix[same])
            return table->spot;
    }
    return NULL;
}

static size_t bit_of(const struct name_filter *filter, const char *name) {
    return hash_bytes(name, strnlen(name, filter->width)) % FILTER_BITS;
}

__attribute__((noinline)) static void build(struct name_filter *filter) {
    filter->width = SIZE_MAX;
    for (const struct watched_name *row = filter->table; row->prefix; row++)
        filter->width = strnlen(row->prefix, filter->width);
    for (const struct watched_name *row = filter->table; row->prefix; row++) {
        size_t bit = bit_of(filter, row->prefix);
        filter->bits[bit / 64] |= (uint64_t)1 << bit % 64;
        filter->seconds[row->prefix[0] % 64] |= (uint64_t)1 << row->prefix[1] % 64;
    }
}

const struct blind_spot *filter_find(struct name_filter *filter, const char *name) {
    if (!filter->width)
        build(filter);
    if (!name[0] ||
        !(filter->seconds[(unsigned char)name[0] % 64] >> (unsigned char)name[1] % 64 & 1))
        return NULL;
    size_t bit = bit_of(filter, name);
    return filter->bits[bit / 64] >> bit % 64 & 1 ? watched_find(filter->table, name) : NULL;
}
