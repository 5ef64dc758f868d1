#include "interpose/backend/tripwire.h"

#include "base/hash.h"
#include "interpose/charge/charge.h"
#include "interpose/charge/measure.h"
#include "interpose/join/wake.h"
#include "interpose/state/debug.h"
#include "interpose/state/run.h"

#define FILTER_BITS (sizeof((struct name_filter *)0)->bits * 8)

#define MESSAGE "%s computes out of sight, so its work is in neither the total nor a budget. %s"
#define SPARSE "A sparse matrix library"
#define RECENT_SPOTS 64

const struct blind_spot unseen_fft = {"An FFT library", LOWER_BOUND};
const struct blind_spot unseen_sparse = {SPARSE, LOWER_BOUND};
const struct blind_spot unseen_unless_blas = {SPARSE, LOWER_BOUND};

static void tell_ancestors(void) {
    KEEP_ERRNO();
    for (int i = 0; i < run.chain.depth; i++)
        measure_tell_ancestors(i);
}

void blind_spot_warn(const struct blind_spot *spot) {
    static uint64_t told[RECENT_SPOTS];
    uint64_t *last = &told[hash_word(0, (uintptr_t)spot) % RECENT_SPOTS];
    uint64_t now = hash_word(run_audience(), (uintptr_t)spot);
    if (PEEK(*last) == now)
        return;
    run_warn_of_event("blind_spot", MESSAGE, spot->what, spot->remedy);
    tell_ancestors();
    POKE(*last, now);
}

void blind_spot_warn_for_good(const struct blind_spot *spot) {
    wake_now();
    run_warn("blind_spot", MESSAGE, spot->what, spot->remedy);
    tell_ancestors();
}

void warn_of_upper_bound(struct operation *operation) {
    static uint64_t told;
    operation->accuracy = ACCURACY_ESTIMATE;
    uint64_t audience = run_audience();
    if (PEEK(told) != audience)
        run_warn_of_event("upper_bound",
                          "Attention or a grouped product has lengths that lie on the GPU, so it "
                          "is counted at its greatest lengths.");
    POKE(told, audience);
}

void warn_unless_it_counts(const struct binding *binding, struct call_frame *frame,
                           uint64_t least_flops, const struct blind_spot *spot) {
    uint64_t before = flops_so_far();
    arch_call(binding->real, frame, binding->hook.words);
    if (flops_so_far() - before < least_flops)
        blind_spot_warn(spot);
}

static void *on_tripped(struct binding *binding, struct call_frame *frame) {
    const struct blind_spot *spot = binding->hook.data;
    // Inside a counted call, the work is paid for.
    if (thread.nesting.running)
        return binding->real;
    IF_DEBUGGING(debug_call(binding, "is only watched: ", "flopspy has no price for its work."));
    if (spot != &unseen_unless_blas) {
        blind_spot_warn(spot);
        return binding->real;
    }
    warn_unless_it_counts(binding, frame, 1, spot);
    return NULL;
}

bool tripwire_hook(const struct blind_spot *spot, struct hook *hook) {
    if (spot)
        *hook = (struct hook){.handle = on_tripped, .data = spot, .words = SOLVER_WORDS};
    return spot;
}

static void *on_set_up(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    if (!thread.nesting.running) {
        blind_spot_warn_for_good(binding->hook.data);
        binding_stand_down(binding);
    }
    return binding->real;
}

bool tripwire_on_set_up(const struct blind_spot *spot, struct hook *hook) {
    *hook = (struct hook){.handle = on_set_up, .data = spot};
    return true;
}

const struct blind_spot *watched_find(const struct watched_name *table, const char *name) {
    while (table->prefix && !starts_with(name, table->prefix))
        table++;
    return table->spot;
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
