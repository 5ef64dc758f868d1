#include "report/render/outside_view.h"

#include "base/system.h"
#include "report/model/describe.h"
#include "report/model/outside.h"
#include "report/model/verdict.h"

// Fifty samples, which put a share within about seven points.
#define LEAST_TIME_TO_SPLIT (250 * MILLISECOND)
// An interpreter or a parser does less than this in passing.
#define LEAST_TIME_TO_LIST (50 * MILLISECOND)
#define LEAST_PERCENT_TO_LIST 5
// Under Valgrind: a fused multiply-add of eight lanes.
#define MOST_INSTRUCTION_FLOPS 16

static flops_t at_most(flops_t amount, flops_t most) {
    return amount < most ? amount : most;
}

static struct split split_of(flops_t whole, flops_t counted, flops_t arithmetic,
                             const char *scope) {
    counted = at_most(counted, whole);
    arithmetic = at_most(arithmetic, whole - counted);
    return (struct split){whole, {counted, arithmetic, whole - counted - arithmetic}, scope};
}

static const char *whole_run_scope(const struct profile *profile) {
    return profile_warning(profile, "filtered") ? " in the whole run" : "";
}

struct split split_of_samples(const struct profile *profile) {
    const struct profile_unseen *unseen = &profile->unseen;
    bool has_enough = unseen->nanoseconds + unseen->nanoseconds_in_calls >= LEAST_TIME_TO_SPLIT ||
                      (!profile->audit.was_made && profile_warning(profile, UNSEEN_ARITHMETIC));
    return split_of(unseen->method && has_enough ? sampled_cpu_nanoseconds(profile) : 0,
                    unseen->nanoseconds_in_calls, unseen->arithmetic_nanoseconds,
                    unseen->is_partial ? " in the runs that were sampled"
                                       : whole_run_scope(profile));
}

struct split split_of_audit(const struct profile *profile) {
    const struct profile_audit *audit = &profile->audit;
    return split_of(audit->executed_flops, audit->executed_in_calls, audit->executed_flops,
                    audit->is_partial ? " in the runs that were audited"
                                      : whole_run_scope(profile));
}

// The step nearest to where the parts before `end` end.
static unsigned boundary(const struct split *split, int end, unsigned steps) {
    flops_t sum = 0;
    flops_t whole = split->whole;
    for (int i = 0; i < end; i++)
        sum += split->parts[i];
    for (; whole > UINT64_MAX; whole >>= 1)
        sum >>= 1;
    return whole ? (unsigned)((sum * steps + whole / 2) / whole) : 0;
}

unsigned split_steps(const struct split *split, int part, unsigned steps) {
    return boundary(split, part + 1, steps) - boundary(split, part, steps);
}

static void add_row(struct arena *arena, struct list *rows, struct outside_row row) {
    row.place = plainly_named(row.place);
    if (row.amount)
        list_push_copy(arena, rows, &row, sizeof row);
}

struct list rows_of_samples(const struct profile *profile) {
    struct list rows = {0};
    struct split split = split_of_samples(profile);
    flops_t arithmetic = split.parts[SPLIT_ARITHMETIC];
    bool is_asked_for = profile_warning(profile, UNSEEN_ARITHMETIC) ||
                        (profile_warning(profile, "filtered") && !profile->sites.count);
    bool is_much =
        arithmetic >= LEAST_TIME_TO_LIST && arithmetic * 100 >= split.whole * LEAST_PERCENT_TO_LIST;
    if (!split.whole || !(is_asked_for || is_much))
        return rows;
    LIST_FOR_EACH(struct unseen_place, each, profile->unseen.places) {
        add_row(profile->arena, &rows,
                (struct outside_row){each->place, each->script, each->is_elementwise,
                                     each->arithmetic_nanoseconds, 0});
    }
    return rows;
}

struct list rows_of_audit(const struct profile *profile) {
    struct list rows = {0};
    LIST_FOR_EACH(struct audited_place, each, profile->audit.places) {
        add_row(profile->arena, &rows,
                (struct outside_row){.place = each->place,
                                     .is_elementwise = each->is_elementwise,
                                     .amount = each->executed_flops});
    }
    return rows;
}

static bool is_larger(const void *a, const void *b) {
    return ((const struct outside_row *)a)->amount > ((const struct outside_row *)b)->amount;
}

struct list rows_by_function(struct arena *arena, struct list rows) {
    struct list sums = {0};
    struct map index = {0};
    struct text key = {.arena = arena};
    LIST_FOR_EACH(struct outside_row, row, rows) {
        const char *texts[] = {row->place.module, row->place.file, row->place.function,
                               row->script.file};
        key.length = 0;
        text_format(&key, "%d %u ", row->is_elementwise, row->script.line);
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
            text_add_bytes(&key, texts[i] ?: "", strlen(texts[i] ?: "") + 1);
        bool created;
        struct outside_row *sum =
            map_get(arena, &index, text_string(&key), key.length, sizeof *sum, &created);
        if (sum && created) {
            *sum = *row;
            list_push(arena, &sums, sum);
        } else if (sum) {
            sum->amount = flops_add(sum->amount, row->amount);
            sum->other_lines++;
        }
    }
    list_sort(arena, &sums, is_larger);
    return sums;
}

void outside_place_describe(struct text *text, const struct place *place) {
    if (place->file) {
        place_describe(text, place);
    } else if (place->function) {
        function_describe(text, place->function);
    } else {
        text_add(text, "in ");
        module_describe(text, place->module ?: "unknown code");
    }
}

void module_describe(struct text *text, const char *module) {
    const char *name = module && *module == '[' ? module : base_name(module ?: "");
    const char *tag = strstr(name, ".cpython-") ?: strstr(name, ".abi3.");
    struct text brief = {.arena = text->arena};
    text_add_bytes(&brief, name, tag ? (size_t)(tag - name) : strlen(name));
    text_add_printable(text, text_string(&brief));
}

bool undecoded_matters(const struct profile_audit *audit) {
    return audit->undecoded_instructions > audit->executed_flops / MOST_INSTRUCTION_FLOPS / 1000;
}

void undecoded_describe(struct text *text, flops_t instructions) {
    text_format(text,
                "%s executed instruction%s could not be decoded, as happens with generated "
                "code. The audit lacks any FLOPs there.",
                as_grouped(instructions).text, instructions == 1 ? "" : "s");
}
