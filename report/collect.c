#include "report/collect.h"

#include <inttypes.h>

#include "formulas/peaks.h"
#include "ledger/members.h"
#include "ledger/threads.h"
#include "report/stacks.h"

#define ROUTINES_NAMED_IN_WARNING 6

void shape_describe(struct text *text, const char *description, const int64_t *sizes, int count) {
    size_t word = text->length;
    for (const char *c = description; *c; c++) {
        if (*c != '%' || !c[1] || count == 0) {
            word = *c == ' ' ? text->length : word;
            text_add_bytes(text, c, 1);
            continue;
        }
        int64_t size = *sizes++;
        count--;
        if (*++c == 'c') {
            text_format(text, "%c", size > ' ' && size < 0x7f ? (int)size : '?');
        } else if (*c == 'o' && size == 0) {
            text->length = word;
            text_add(text, "");
        } else {
            text_format(text, "%" PRId64, size);
        }
    }
}

static struct tally tally_of(const struct row *row) {
    struct row still = *row;
    return (struct tally){row_flops(&still), still.calls, row_nanoseconds(&still)};
}

static bool is_empty(struct tally tally) {
    return !tally.calls && !tally.flops;
}

static bool has_counts(const struct ledger *ledger, const struct site *site) {
    for (const struct shape_row *shape = ledger_at(ledger, site->last_shape); shape;
         shape = site_previous_shape(ledger, shape))
        if (!is_empty(tally_of(&shape->row)))
            return true;
    return !is_empty(tally_of(&site->other));
}

static void add_row(struct profile *profile, struct profile_site *site, const char *shape_text,
                    const struct row *row, struct tally *sum) {
    struct tally tally = tally_of(row);
    if (site->device) {
        flops_t timed = row->timed_calls < tally.calls ? row->timed_calls : tally.calls;
        tally.nanoseconds = 0;
        if (timed)
            tally_add(&site->on_device,
                      (struct tally){timed == tally.calls ? tally.flops
                                                          : tally.flops / tally.calls * timed,
                                     timed, row->nanoseconds});
    }
    struct profile_shape *shape = is_empty(tally) ? NULL : profile_shape(profile, site, shape_text);
    if (!shape)
        return;
    tally_add(&shape->tally, tally);
    tally_add(&site->tally, tally);
    tally_add(sum, tally);
    site->time_sampled |= !site->device && (row->was_sampled || row->timed_calls + 1 < row->calls);
}

static struct profile_library *library_of(struct profile *profile, const struct ledger *ledger,
                                          const struct library_key *key) {
    const char *path = key ? module_path(ledger, key->module) : NULL;
    return path ? profile_library(profile, entry_key(ledger, key->name), path) : NULL;
}

static uint64_t peak_of(const struct ledger *ledger, const char *device, enum precision precision) {
    _Static_assert(PEAK_COUNT == PRECISION_COUNT, "the setting lists each precision");
    return (precision < PRECISION_COUNT ? ledger->settings.gpu_peaks[precision] : 0)
               ?: device_peak(device, precision);
}

static void add_site(struct profile *profile, struct stack_resolver *stacks,
                     const struct entry *entry) {
    const struct ledger *ledger = stacks->ledger;
    const struct site_key *key = (const struct site_key *)entry->key;
    const struct routine_key *routine = entry_key(ledger, key->routine);
    const struct site *counts = site_of_entry(entry);
    struct list places = stacks_places(stacks, key->stack);
    struct place place = user_place(places);
    if (!routine || routine->direction > DIRECTION_BACKWARD || routine->precision > PRECISION_OTHER)
        return;
    const char *device = entry_key(ledger, routine->device);
    struct profile_site like = {.routine = entry_key(ledger, routine->name) ?: "other",
                                .type = entry_key(ledger, routine->type),
                                .direction = routine->direction,
                                .place = place,
                                .device = device,
                                .precision = device ? precision_name(routine->precision) : NULL,
                                .peak = device ? peak_of(ledger, device, routine->precision) : 0};
    struct profile_site *site = profile_site(profile, &like);
    if (!site)
        return;
    site->accuracy = routine->accuracy <= ACCURACY_LOWER_BOUND ? routine->accuracy : 0;

    struct tally sum = {0};
    for (const struct shape_row *shape = ledger_at(ledger, counts->last_shape); shape;
         shape = site_previous_shape(ledger, shape)) {
        struct text text = {.arena = profile->arena};
        shape_describe(&text, entry_key(ledger, routine->shape) ?: "", shape->sizes,
                       (int)key->size_count);
        add_row(profile, site, text_string(&text), &shape->row, &sum);
    }
    add_row(profile, site, NULL, &counts->other, &sum);

    struct list frames = {0};
    LIST_FOR_EACH(struct place, each, places) {
        struct profile_frame *frame = profile_frame(profile, each);
        if (frame)
            list_push(profile->arena, &frames, frame);
    }
    struct profile_stack *stack = profile_stack(profile, site, frames);
    if (stack)
        tally_add(&stack->tally, sum);
    struct profile_library *library = library_of(profile, ledger, entry_key(ledger, key->library));
    if (library)
        tally_add(&library->tally, sum);
}

static void add_sites(struct profile *profile, const struct ledger *ledger, resolver *resolve) {
    struct stack_resolver stacks = {.arena = profile->arena, .ledger = ledger};
    struct list entries = {0};
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_SITES) {
        if (has_counts(ledger, site_of_entry(entry)) && list_push(profile->arena, &entries, entry))
            stacks_want(&stacks, ((const struct site_key *)entry->key)->stack);
    }
    profile->why_no_lines = stacks_resolve(&stacks, resolve);
    for (size_t i = entries.count; i-- > 0;)
        add_site(profile, &stacks, entries.items[i]);

    LEDGER_FOR_EACH(struct thread_seat, seat, ledger, LIST_THREADS) {
        struct tally sum = {0};
        struct profile_site *site =
            has_counts(ledger, &seat->other)
                ? profile_site(profile, &(struct profile_site){.routine = "other"})
                : NULL;
        if (site) {
            // It may hold estimates.
            site->accuracy = ACCURACY_ESTIMATE;
            add_row(profile, site, NULL, &seat->other.other, &sum);
        }
    }
}

static void warn_of_lower_bounds(struct profile *profile) {
    struct text message = {.arena = profile->arena};
    struct map seen = {0};
    int count = 0;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        bool is_new = false;
        if (site->accuracy == ACCURACY_LOWER_BOUND)
            map_get(profile->arena, &seen, site->routine, strlen(site->routine), 1, &is_new);
        if (is_new && ++count <= ROUTINES_NAMED_IN_WARNING)
            text_format(&message, "%s%s", count > 1 ? ", " : "There is no formula for ",
                        site->routine);
    }
    if (count > ROUTINES_NAMED_IN_WARNING)
        text_format(&message, " and %d more", count - ROUTINES_NAMED_IN_WARNING);
    text_add(&message, ". Only the counted calls seen inside are in the total, so read it as a "
                       "lower bound.");
    if (count)
        profile_warn(profile, "lower_bound", text_string(&message));
}

static void add_warnings(struct profile *profile, struct ledger *ledger) {
    struct list warnings = {0};
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_WARNINGS) {
        list_push(profile->arena, &warnings, entry->key);
    }
    for (size_t i = warnings.count; i-- > 0;) {
        const struct warning_key *key = warnings.items[i];
        profile_warn(profile, entry_key(ledger, key->code), entry_key(ledger, key->message));
    }
    if (!profile->total.calls && !profile->budget.exceeded)
        profile_warn(
            profile, "no_calls",
            profile->libraries.count
                ? "No call was counted, though a math library was loaded. Work done in the "
                  "program's own loops, or element by element, is out of sight."
                : "No call was counted, and no BLAS or LAPACK was found. If the program "
                  "has one statically linked and stripped, link it dynamically or keep "
                  "its symbols. Work done in its own loops is out of sight.");
    warn_of_lower_bounds(profile);
    if (ledger->detail_lost)
        profile_warn(profile, "detail_lost",
                     "The run's ledger filled up. The total is whole, but some calls have no "
                     "shape, stack or site, and later warnings may be missing. Free space in "
                     "/dev/shm, or set FLOPSPY_STACKS=none.");
    if (profile->total.flops == FLOPS_MAX)
        profile_warn(profile, "overflow",
                     "The total passed 2^128 and stands at that. Check the sizes of the top site.");
    if (ledger->budget_state != BUDGET_STOPPED && members_at_work(ledger) > 0)
        profile_warn(profile, "still_running",
                     "Some of the run's processes outlived its first one. What they do later is "
                     "held to the budget, but is not in this total. Wait for them before exiting.");
}

// Calls too short for the CPU clock are taken to keep one thread busy.
static uint64_t cpu_time_in_calls(const struct profile *profile, const struct ledger *ledger) {
    uint64_t elapsed = profile->total.nanoseconds;
    uint64_t in_long_calls = ledger->long_calls_elapsed;
    uint64_t time =
        ledger->long_calls_cpu + (elapsed > in_long_calls ? elapsed - in_long_calls : 0);
    return time < profile->cpu_nanoseconds ? time : profile->cpu_nanoseconds;
}

static void add_kernels(struct profile *profile, const struct ledger *ledger) {
    profile->kernel_nanoseconds = ledger->kernel_time;
    profile->kernel_nanoseconds_in_graphs = ledger->kernel_time_in_graphs;
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_KERNELS) {
        struct profile_kernel *kernel = profile_kernel(
            profile, entry_key(ledger, *(const ledger_ref *)entry->key) ?: "unnamed");
        if (kernel)
            kernel->nanoseconds += *kernel_time_of(entry);
    }
}

void profile_collect(struct profile *profile, struct ledger *ledger, resolver *resolve) {
    const struct settings *settings = &ledger->settings;
    char host[80];
    host_name(host, sizeof host);
    profile->host = arena_copy_text(profile->arena, host);
    profile->command = ledger->command;
    profile->nanoseconds = clock_now() - ledger->started;
    profile->budget = (struct profile_budget){
        .limit = settings->budget,
        .has_limit = settings->has_budget,
        .exceeded = ledger->budget_state != BUDGET_OPEN,
        .action = settings->has_budget ? action_name(settings->action) : NULL,
        .message = entry_key(ledger, ledger->budget_message),
    };
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_LIBRARIES) {
        library_of(profile, ledger, (const struct library_key *)entry->key);
    }
    profile->cpu_nanoseconds = members_cpu_time(ledger);
    add_sites(profile, ledger, resolve);
    add_kernels(profile, ledger);
    profile_finish(profile);
    profile->cpu_nanoseconds_in_calls = cpu_time_in_calls(profile, ledger);
    add_warnings(profile, ledger);
}
