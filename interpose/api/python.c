// What the Python package calls. It is private, and the package checks that the versions match.
// python/flopspy/_library.py declares the same functions and structures.
#include "formulas/layers.h"
#include "interpose/api/api.h"
#include "interpose/run.h"
#include "ledger/destination.h"
#include "report/formats.h"
#include "report/machine.h"
#include "report/output.h"

#define PRIVATE(type, name, ...) \
    EXPORTED type flopspy_private_##name(__VA_ARGS__); \
    type flopspy_private_##name(__VA_ARGS__)

// A flops_t that needs no alignment.
struct wide {
    uint64_t low;
    uint64_t high;
};

// Takes a result that is about to be freed.
typedef void receiver(const void *bytes, size_t size);

static struct wide to_wide(flops_t value) {
    return (struct wide){(uint64_t)value, (uint64_t)(value >> 64)};
}

static flops_t from_wide(struct wide value) {
    return (flops_t)value.high << 64 | value.low;
}

static struct ledger *own_ledger(void) {
    return run_chain_innermost(&run.chain);
}

// Why nothing can be counted, or NULL. The other functions may be called only then.
PRIVATE(const char *, problem, void) {
    return api_is_ready() ? NULL : run_problem();
}

PRIVATE(const char *, parse_amount, const char *text, struct wide *amount) {
    flops_t parsed = 0;
    const char *problem = amount_parse(text, &parsed);
    *amount = to_wide(parsed);
    return problem;
}

PRIVATE(void, region_begin, const char *name) {
    region_begin(name);
}

PRIVATE(void, region_end, void) {
    region_end();
}

PRIVATE(void, regions_forget, void) {
    regions_forget();
}

PRIVATE(int, add_flops, const char *name, struct wide flops) {
    return api_add_flops(name, from_wide(flops), (uintptr_t)__builtin_return_address(0), true);
}

PRIVATE(int, write_profile, const char *path) {
    return api_write_profile(path);
}

PRIVATE(int, budget_exceeded, void) {
    return api_budget_exceeded();
}

PRIVATE(int, scope_begin, struct wide limit, bool with_workers, bool traces) {
    struct scope_terms terms = {.limit = from_wide(limit),
                                .opener = from_wide(limit) < AMOUNT_MAX ? (uintptr_t)&thread : 0,
                                .with_workers = with_workers,
                                .traces = traces};
    api_coverage(with_workers);
    return measure_begin(terms, NULL, NULL);
}

struct scope_state {
    struct wide flops;
    uint64_t calls;
    const char *crossing;
    const char *stranger;
};

// False if the scope is not this process's.
PRIVATE(bool, scope_read, int handle, struct scope_state *state, bool ends) {
    struct scope *scope = measure_find(handle);
    if (!scope)
        return false;
    *state = (struct scope_state){to_wide(scope_flops(scope)), scope->calls,
                                  entry_key(own_ledger(), scope->crossing),
                                  entry_key(own_ledger(), scope->stranger)};
    if (ends)
        measure_end(scope);
    return true;
}

PRIVATE(void, set_opener_hook, void (*hook)(void)) {
    measure_set_opener_hook(hook);
}

PRIVATE(uint32_t, await_alarm, uint32_t heard, bool waits) {
    return waits ? scopes_await_alarm(run_own_member(), heard) : run_own_member()->alarms;
}

// Returns the size that it needs. It is whole only if that is no more than `size`.
PRIVATE(size_t, snapshot, bool with_workers, void *room, size_t size) {
    return snapshot_write(own_ledger(), api_coverage(with_workers), room, size);
}

// Snapshots are aligned here, as Python's bytes are not.
static const struct snapshot *copy_of(struct arena *arena, const void *snapshot, size_t size) {
    void *copy = arena_allocate(arena, size);
    return copy ? memcpy(copy, snapshot, size) : NULL;
}

// `warnings` are more for the report: codes and messages in turn, and then NULL.
PRIVATE(bool, report, const void *start, size_t start_size, const void *end, size_t end_size,
        struct wide limit, const char *const *warnings, const char *format, receiver *receive) {
    struct arena arena = {0};
    struct profile profile;
    struct text text = {.arena = &arena};
    struct span span = {copy_of(&arena, start, start_size), copy_of(&arena, end, end_size),
                        strcmp(format, "trace") == 0};
    profile_init(&profile, &arena);
    for (; *warnings; warnings += 2)
        profile_warn(&profile, warnings[0], warnings[1]);
    if (!arena.exhausted)
        api_collect(&profile, &span);
    profile.budget = (struct profile_budget){.limit = from_wide(limit),
                                             .has_limit = from_wide(limit) < AMOUNT_MAX,
                                             .exceeded = profile.total.flops > from_wide(limit)};
    if (strcmp(format, "text") == 0)
        format_text(
            &text, &profile,
            &(struct format_options){.style = style_for(-1), .most_rows = DEFAULT_MOST_ROWS});
    else
        (span.is_traced ? format_trace : format_json)(&text, &profile, &(struct format_options){0});
    bool is_whole = !arena.exhausted;
    if (is_whole)
        receive(text.bytes, text.length);
    arena_release(&arena);
    return is_whole;
}

// Replaces a file whole or not at all.
PRIVATE(int, save, const char *path, char *bytes, size_t size) {
    struct arena arena = {0};
    int error = text_save(&(struct text){.arena = &arena, .bytes = bytes, .length = size}, path);
    arena_release(&arena);
    return error;
}

PRIVATE(int, check_path, const char *pattern) {
    return destination_check(pattern);
}

// Walks the run's warnings from the latest back. `cursor` starts at zero.
PRIVATE(const char *, warning, ledger_ref *cursor, const char **code) {
    const struct ledger *ledger = own_ledger();
    const struct entry *entry = *cursor ? ledger_previous(ledger, ledger_at(ledger, *cursor))
                                        : ledger_at(ledger, ledger->lists[LIST_WARNINGS]);
    if (!entry)
        return NULL;
    const struct warning_key *key = (const struct warning_key *)entry->key;
    *cursor = ledger_ref_of(ledger, entry);
    *code = entry_key(ledger, key->code);
    return entry_key(ledger, key->message);
}

struct routine_total {
    struct wide flops;
    const char *name;
    const char *type;
    uint64_t direction;
    uint64_t accuracy;
};

struct routine_totals {
    struct routine_total *first;
    size_t room;
    size_t count; // more than `room` if they do not fit
};

static void add_total(struct routine_totals *totals, struct routine_total like,
                      const struct site *counts) {
    if (totals->count > totals->room)
        return;
    struct routine_total *total = totals->first;
    while (total < totals->first + totals->count &&
           (total->name != like.name || total->type != like.type ||
            total->direction != like.direction || total->accuracy != like.accuracy))
        total++;
    if (total == totals->first + totals->count) {
        if (++totals->count > totals->room)
            return;
        *total = like;
    }
    struct spending sum = {from_wide(total->flops), 0};
    site_add_spending(own_ledger(), counts, &sum);
    total->flops = to_wide(sum.flops);
}

static void add_to_routine(const struct entry *site, void *totals) {
    const struct ledger *ledger = own_ledger();
    const struct site_key *key = (const struct site_key *)site->key;
    const struct routine_key *routine = entry_key(ledger, key->routine);
    struct routine_total like = {.name = entry_key(ledger, routine->name),
                                 .type = entry_key(ledger, routine->type),
                                 .direction = routine->direction,
                                 .accuracy = routine->accuracy};
    if (!key->paused)
        add_total(totals, like, site_of_entry(site));
}

static void add_to_other(const struct site *counts, void *totals) {
    add_total(totals, (struct routine_total){.name = "other", .accuracy = ACCURACY_ESTIMATE},
              counts);
}

// Since the process began. Returns their number, which is more than `room` if they do not fit.
PRIVATE(size_t, routine_totals, bool with_workers, struct routine_total *first, size_t room) {
    struct routine_totals totals = {first, room, 0};
    visit_sites(own_ledger(), api_coverage(with_workers), add_to_routine, &totals);
    visit_siteless(own_ledger(), api_coverage(with_workers), add_to_other, &totals);
    return totals.count;
}

PRIVATE(struct wide, price_product, const int64_t *sizes) {
    return to_wide(price_product((struct product){sizes[0], sizes[1], sizes[2], sizes[3]}));
}

// Batch, input channels, output channels and groups; then input, output and kernel sizes.
PRIVATE(struct wide, price_convolution, const int64_t *sizes, int dimensions, bool transposed) {
    struct convolution c = {.dimensions = dimensions,
                            .transposed = transposed,
                            .batch = sizes[0],
                            .in_channels = sizes[1],
                            .out_channels = sizes[2],
                            .groups = sizes[3]};
    if (dimensions > MAX_SPATIAL_DIMENSIONS)
        return to_wide(0);
    for (int i = 0; i < dimensions; i++) {
        c.input[i] = sizes[4 + i];
        c.output[i] = sizes[4 + dimensions + i];
        c.kernel[i] = sizes[4 + 2 * dimensions + i];
    }
    return to_wide(price_convolution(&c));
}

PRIVATE(struct wide, price_attention, const int64_t *s, bool backward) {
    return to_wide(
        price_attention((struct attention){s[0], s[1], s[2], s[3], s[4], s[5]}, backward));
}

// In FLOPs a second, or zero. The device is "cpu", or a name in the table of peaks.
PRIVATE(uint64_t, peak, const char *device, enum precision precision) {
    if (strcmp(device, "cpu") == 0)
        return processor_peak(machine_processor(), precision);
    precision = precision_on(device, precision);
    return (starts_with(device, "TPU") ? 0 : own_ledger()->settings.gpu_peaks[precision])
               ?: device_peak(device, precision);
}
