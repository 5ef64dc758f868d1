#include "report/model/verdict.h"

#include "base/system.h"
#include "report/model/describe.h"
#include "report/model/outside.h"

// docs/unseen.md gives the rule, and bench/shares.py holds it against audits.

// Less is a handful of samples, or what an interpreter or a parser does in passing.
#define LEAST_TIME (100 * MILLISECOND)
#define LEAST_PERCENT_OF_TIME 2
#define LEAST_EXECUTED_FLOPS 1000000

// A program that declares its own loops has answered the warning. What they really execute is more
// than their formula says, and a guess from samples may be several times that.
#define DECLARED_COVERS_EXECUTED 2
#define DECLARED_COVERS_GUESSED 12

// FLOPs outside counted calls, without those of element-wise kernels.
struct missed {
    flops_t flops;
    struct map modules;
    const struct missed_in_module *largest;
};

// A library's work is often spread over many functions, none of which is the run's largest.
struct missed_in_module {
    flops_t flops;
    flops_t most; // at one place
    struct place place;
    struct place script;
};

static void miss(struct arena *arena, struct missed *missed, flops_t flops, struct place place,
                 struct place script) {
    const char *name = place.module ?: "";
    struct missed_in_module *module =
        map_get(arena, &missed->modules, name, strlen(name) + 1, sizeof *module, &(bool){false});
    if (!module || !flops)
        return;
    missed->flops = flops_add(missed->flops, flops);
    module->flops = flops_add(module->flops, flops);
    if (flops > module->most)
        *module = (struct missed_in_module){module->flops, flops, plainly_named(place), script};
    if (!missed->largest || module->flops > missed->largest->flops)
        missed->largest = module;
}

static bool is_a_quarter(const struct profile *profile, flops_t missed, flops_t declared_covers) {
    flops_t declared = 0;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (strcmp(main_shape(site) ?: "", DECLARED_SHAPE) == 0)
            declared = flops_add(declared, site->tally.flops);
    }
    missed = less(missed, flops_multiply(declared, declared_covers));
    return missed && missed >= flops_add(profile->total.flops, profile->paused_flops) / 3;
}

static void add_where(struct text *message, const struct profile *profile, struct missed missed) {
    const struct place *place = &missed.largest->place;
    text_add(message, ", above all in ");
    if (place->file) {
        place_describe(message, place);
    } else {
        if (place->function)
            function_describe(message, place->function);
        text_add_between(message, place->function ? " (" : "",
                         base_name(place->module ?: "unknown code"), place->function ? ")" : "");
    }
    if (missed.largest->script.file) {
        text_add(message, ", from ");
        place_describe(message, &missed.largest->script);
    }
    text_add(message, profile->budget.has_limit
                          ? ". It is not in the total, and the budget did not cover it."
                          : ". It is not in the total.");
}

static void judge_audit(struct text *message, const struct profile *profile) {
    struct missed missed = {0};
    LIST_FOR_EACH(struct audited_place, place, profile->audit.places) {
        if (!place->is_elementwise)
            miss(profile->arena, &missed, place->executed_flops, place->place, (struct place){0});
    }
    if (missed.flops < LEAST_EXECUTED_FLOPS ||
        !is_a_quarter(profile, missed.flops, DECLARED_COVERS_EXECUTED))
        return;
    text_format(message, "Arithmetic of %s ran outside counted calls",
                as_scaled(missed.flops, "FLOP").text);
    add_where(message, profile, missed);
    text_add(message, " To count it, declare it with add_flops.");
}

static void judge_samples(struct text *message, const struct profile *profile) {
    const struct profile_unseen *unseen = &profile->unseen;
    struct missed missed = {0};
    uint64_t nanoseconds = 0;
    LIST_FOR_EACH(struct unseen_place, place, unseen->places) {
        if (!place->is_elementwise) {
            nanoseconds += place->arithmetic_nanoseconds;
            miss(profile->arena, &missed, place->likely_flops, place->place, place->script);
        }
    }
    uint64_t sampled = unseen->nanoseconds + unseen->nanoseconds_in_calls;
    if (nanoseconds < LEAST_TIME || nanoseconds < sampled / 100 * LEAST_PERCENT_OF_TIME ||
        !is_a_quarter(profile, missed.flops, DECLARED_COVERS_GUESSED))
        return;
    text_format(message,
                "Likely a quarter or more of the FLOPs are out of sight: arithmetic took ~%s of "
                "CPU time outside counted calls",
                as_duration(nanoseconds).text);
    add_where(message, profile, missed);
    text_add(message, " Measure it with flopspy audit, or declare it with add_flops.");
}

void profile_judge_unseen(struct profile *profile) {
    struct list *warnings = &profile->warnings;
    profile_drop_warnings(profile, UNSEEN_ARITHMETIC);
    struct text message = {.arena = profile->arena};
    if (profile->audit.was_made)
        judge_audit(&message, profile);
    // An audit cannot read generated code, which samples can.
    if (!message.length && (!profile->audit.was_made || profile->audit.undecoded_instructions))
        judge_samples(&message, profile);
    struct profile_warning warning = {UNSEEN_ARITHMETIC, message.bytes};
    void *added =
        message.length ? list_push_copy(profile->arena, warnings, &warning, sizeof warning) : NULL;
    if (added) {
        memmove(warnings->items + 1, warnings->items, (warnings->count - 1) * sizeof added);
        warnings->items[0] = added;
    }
}
