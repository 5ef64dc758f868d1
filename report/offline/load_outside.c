// Merging samples and audits. Each keeps the CPU time or the total of its own runs, so that its
// shares stay true beside runs that were not sampled or audited.
#include <string.h>

#include "report/model/outside.h"
#include "report/model/verdict.h"
#include "report/offline/load.h"
#include "report/offline/loader.h"

static bool flag_of(struct loader *loader, const struct json *object, const char *name) {
    return truth_of(optional(loader, object, name, JSON_BOOLEAN));
}

static const struct json *place_object(struct loader *loader, const struct json *saved) {
    if (saved->type != JSON_OBJECT)
        reject(loader, "places");
    return saved;
}

static void load_unseen(struct loader *loader, const struct json *root, bool is_first) {
    struct profile_unseen *unseen = &loader->profile->unseen;
    const struct json *saved = optional(loader, root, "unseen", JSON_OBJECT);
    unseen->is_partial |=
        !saved || (!is_first && !unseen->method) || flag_of(loader, saved, "partial");
    if (!saved || !required(loader, saved, "method", JSON_STRING))
        return;
    const char *method = text_of(loader, saved, "method") ?: "";
    unseen->method = !unseen->method || strcmp(unseen->method, method) == 0 ? method : "mixed";
    uint64_t outside = nanoseconds_of(loader, saved, "seconds");
    uint64_t in_calls = nanoseconds_of(loader, saved, "seconds_in_calls");
    // Without that figure, the clocks' estimate has to do.
    if (!json_member(saved, "seconds_in_calls"))
        in_calls = nanoseconds_of(loader, root, "cpu_seconds_in_calls");
    uint64_t all =
        nanoseconds_of(loader, saved, "cpu_seconds") ?: nanoseconds_of(loader, root, "cpu_seconds");
    unseen->cpu_nanoseconds += all > outside + in_calls ? all : outside + in_calls;
    unseen->samples += (uint64_t)number_of(loader, saved, "samples");
    unseen->nanoseconds += outside;
    unseen->nanoseconds_in_calls += in_calls;
    unseen->arithmetic_nanoseconds += nanoseconds_of(loader, saved, "arithmetic_seconds");
    JSON_FOR_EACH(each, optional(loader, saved, "places", JSON_ARRAY)) {
        profile_add_unseen(
            loader->profile,
            (struct unseen_place){
                .place = place_of(loader, place_object(loader, each)),
                .script = place_of(loader, optional(loader, each, "script", JSON_OBJECT)),
                .is_elementwise = flag_of(loader, each, "elementwise"),
                .nanoseconds = nanoseconds_of(loader, each, "seconds"),
                .arithmetic_nanoseconds = nanoseconds_of(loader, each, "arithmetic_seconds"),
                .likely_flops = number_of(loader, each, "likely_flops")});
    }
}

static void add_count(struct loader *loader, flops_t *sum, const struct json *object,
                      const char *name) {
    *sum = flops_add(*sum, number_of(loader, object, name));
}

static void load_audit(struct loader *loader, const struct json *root, bool is_first) {
    struct profile_audit *audit = &loader->profile->audit;
    const struct json *saved = optional(loader, root, "audit", JSON_OBJECT);
    audit->is_partial |=
        !saved || (!is_first && !audit->was_made) || flag_of(loader, saved, "partial");
    if (!saved || !required(loader, saved, "executed_flops", JSON_NUMBER))
        return;
    audit->was_made = true;
    if (optional(loader, saved, "counted_flops", JSON_NUMBER))
        add_count(loader, &audit->counted_flops, saved, "counted_flops");
    else
        add_count(loader, &audit->counted_flops, root, "total_flops");
    add_count(loader, &audit->executed_flops, saved, "executed_flops");
    add_count(loader, &audit->executed_in_calls, saved, "executed_in_calls");
    add_count(loader, &audit->undecoded_instructions, saved, "undecoded_instructions");
    JSON_FOR_EACH(each, optional(loader, saved, "places", JSON_ARRAY)) {
        profile_add_audited(
            loader->profile,
            (struct audited_place){.place = place_of(loader, place_object(loader, each)),
                                   .is_elementwise = flag_of(loader, each, "elementwise"),
                                   .executed_flops = number_of(loader, each, "executed_flops")});
    }
}

void load_outside(struct loader *loader, const struct json *root, bool is_first) {
    load_unseen(loader, root, is_first);
    load_audit(loader, root, is_first);
}

void profile_finish_merge(struct profile *profile) {
    // An audited run's FLOPs would be set against the time of the others.
    if (profile->audit.was_made && profile->audit.is_partial)
        profile_forget_times(profile);
    // A filter has left too little to judge by, so the verdict on one of the whole runs stands.
    if (profile_warning(profile, "filtered")) {
        const char *first = profile_warning(profile, UNSEEN_ARITHMETIC);
        LIST_KEEP_IF(struct profile_warning, warning, profile->warnings,
                     warning->message == first || strcmp(warning->code, UNSEEN_ARITHMETIC) != 0);
        return;
    }
    profile_judge_unseen(profile);
    // An audit that finds nothing does not clear the runs that were only sampled.
    if (profile->audit.was_made && profile->audit.is_partial &&
        !profile_warning(profile, UNSEEN_ARITHMETIC)) {
        profile->audit.was_made = false;
        profile_judge_unseen(profile);
        profile->audit.was_made = true;
    }
}
