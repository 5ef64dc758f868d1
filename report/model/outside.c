#include "report/model/outside.h"

#include <string.h>

#include "base/system.h"

#define MOST_PLACES_SAVED 1000

static void key_add_place(struct text *key, const struct place *place) {
    const char *texts[] = {place->module, place->function, place->file};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        text_add_bytes(key, texts[i] ?: "", strlen(texts[i] ?: "") + 1);
    text_add_bytes(key, &place->line, sizeof place->line);
}

// What the list holds begins with its place. That keeps the lowest offset, as a site's does.
static void *find_or_add(struct profile *profile, struct list *list, size_t size,
                         struct place place, const struct place *script, bool is_elementwise) {
    struct text *key = &profile->key;
    key->length = 0;
    text_add_bytes(key, &list, sizeof(void *));
    text_add_bytes(key, &is_elementwise, sizeof is_elementwise);
    key_add_place(key, &place);
    key_add_place(key, script);
    place.offset = place.function || place.line ? place.offset : 0;
    bool created;
    struct place *kept =
        map_get(profile->arena, &profile->index, text_string(key), key->length, size, &created);
    if (!kept || (created && !list_push(profile->arena, list, kept)))
        return NULL;
    if (created || place.offset < kept->offset)
        *kept = place;
    return kept;
}

void profile_add_unseen(struct profile *profile, struct unseen_place more) {
    struct unseen_place *sum = find_or_add(profile, &profile->unseen.places, sizeof *sum,
                                           more.place, &more.script, more.is_elementwise);
    if (!sum)
        return;
    sum->script = more.script;
    sum->is_elementwise = more.is_elementwise;
    sum->nanoseconds += more.nanoseconds;
    sum->arithmetic_nanoseconds += more.arithmetic_nanoseconds;
    sum->likely_flops = flops_add(sum->likely_flops, more.likely_flops);
}

void profile_add_audited(struct profile *profile, struct audited_place more) {
    struct audited_place *sum = find_or_add(profile, &profile->audit.places, sizeof *sum,
                                            more.place, &(struct place){0}, more.is_elementwise);
    if (!sum)
        return;
    sum->is_elementwise = more.is_elementwise;
    sum->executed_flops = flops_add(sum->executed_flops, more.executed_flops);
}

// A row that is for a module already takes no room, so a saved profile is saved again as it is.
static bool has_room(const struct place *place, size_t *kept) {
    return (!place->function && !place->file) || ++*kept <= MOST_PLACES_SAVED;
}

struct list unseen_places_to_save(const struct profile *profile) {
    struct profile saved;
    size_t kept = 0;
    profile_init(&saved, profile->arena);
    LIST_FOR_EACH(struct unseen_place, each, profile->unseen.places) {
        struct unseen_place copy = *each;
        if (!has_room(copy.script.file ? &copy.script : &copy.place, &kept)) {
            copy.place = (struct place){.module = copy.place.module};
            copy.script = (struct place){0};
        }
        profile_add_unseen(&saved, copy);
    }
    profile_sort_outside(&saved);
    return saved.unseen.places;
}

struct list audited_places_to_save(const struct profile *profile) {
    struct profile saved;
    size_t kept = 0;
    profile_init(&saved, profile->arena);
    LIST_FOR_EACH(struct audited_place, each, profile->audit.places) {
        struct audited_place copy = *each;
        if (!has_room(&copy.place, &kept))
            copy.place = (struct place){.module = copy.place.module};
        profile_add_audited(&saved, copy);
    }
    profile_sort_outside(&saved);
    return saved.audit.places;
}

uint64_t sampled_cpu_nanoseconds(const struct profile *profile) {
    const struct profile_unseen *unseen = &profile->unseen;
    uint64_t clocked = unseen->cpu_nanoseconds ?: profile->cpu_nanoseconds;
    uint64_t sampled = unseen->nanoseconds + unseen->nanoseconds_in_calls;
    return clocked > sampled ? clocked : sampled;
}

flops_t audited_counted_flops(const struct profile *profile) {
    return profile->audit.is_partial || profile_warning(profile, "filtered")
               ? profile->audit.counted_flops
               : profile->total.flops;
}

// Cython writes "__pyx_pf_7package_6module_2name": each package and the module after its length,
// and then perhaps a serial number. That looks like one more length, so the module's file tells
// where they end.
struct place plainly_named(struct place place) {
    if (!place.function || !place.module || !starts_with(place.function, "__pyx_"))
        return place;
    const char *module = base_name(place.module);
    size_t length = strcspn(module, ".");
    struct number_text digits = as_integer(length);
    const char *name = NULL;
    for (const char *at = place.function; (at = strstr(at, digits.text)); at++) {
        const char *word = at + strlen(digits.text);
        if (at[-1] == '_' && strncmp(word, module, length) == 0 && word[length] == '_')
            name = word + length + 1 + strspn(word + length + 1, "0123456789");
    }
    place.function = name && *name ? name : place.function;
    return place;
}

void profile_forget_times(struct profile *profile) {
    const struct list *tallied[] = {&profile->sites, &profile->libraries, &profile->regions,
                                    &profile->processes, &profile->job.ranks};
    for (size_t i = 0; i < sizeof tallied / sizeof *tallied; i++) {
        LIST_FOR_EACH(struct tally, tally, *tallied[i]) {
            tally->nanoseconds = 0;
        }
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        const struct list *details[] = {&site->shapes, &site->stacks, &site->parts};
        for (size_t i = 0; i < sizeof details / sizeof *details; i++) {
            LIST_FOR_EACH(struct tally, tally, *details[i]) {
                tally->nanoseconds = 0;
            }
        }
        site->time_sampled = false;
    }
    LIST_FOR_EACH(struct profile_region, region, profile->regions) {
        region->wall_nanoseconds = 0;
    }
    LIST_FOR_EACH(struct profile_rank, rank, profile->job.ranks) {
        rank->wall_nanoseconds = rank->nanoseconds_at_peak = 0;
    }
    profile->nanoseconds = profile->total.nanoseconds = profile->steps.later.nanoseconds = 0;
    profile->cpu_nanoseconds = profile->cpu_nanoseconds_in_calls = 0;
    profile->timeline.count = profile->events.count = 0;
    // The processor that the program saw was Valgrind's.
    profile->machine = (struct machine){0};
}
