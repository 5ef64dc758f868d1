#include "report/model/groups.h"

#include "base/system.h"
#include "formulas/kinds.h"
#include "report/model/ceiling.h"
#include "report/model/describe.h"
#include "report/model/layers.h"
#include "report/model/peak.h"

// A group has no rate once this part of its FLOPs is doubtful, though its other calls may hide
// that.
#define DOUBTFUL_PART 10
#define LONGEST_ENDING 256

const char *const grouping_names[] = {"site",    "routine", "shape", "function", "file",
                                      "library", "region",  "layer", "process",  "kind"};
const char *const order_names[] = {"flops", "time", "calls", "rate", "name"};

struct grouper {
    const struct profile *profile;
    struct arena *arena;
    struct list groups;
    struct map index;
    struct text name;
    struct map endings; // how many of the sites' files end in each
};

static void judge(struct group *group, flops_t ceiling) {
    group->least_nanoseconds = nanoseconds_at_ceiling(group->timed_flops, ceiling);
    group->doubtful_flops =
        group->least_nanoseconds > group->tally.nanoseconds ? group->timed_flops : 0;
}

struct group group_of_site(const struct profile *profile, const struct profile_site *site) {
    struct tally timed = timed_part(site);
    struct group group = {.tally = {site->tally.flops, site->tally.calls, timed.nanoseconds},
                          .timed_flops = timed.nanoseconds ? timed.flops : 0,
                          .accuracy = site->accuracy,
                          .time_sampled = site->time_sampled,
                          .site = site};
    flops_t ceiling = site_ceiling(profile, site);
    judge(&group, ceiling);
    // A GPU's time is known only for the whole site.
    if (site->device || !timed.nanoseconds || site->shapes.count < 2)
        return group;
    group.doubtful_flops = 0;
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (is_above_ceiling(shape->tally, ceiling))
            group.doubtful_flops = flops_add(group.doubtful_flops, shape->tally.flops);
    }
    return group;
}

struct group group_of_some(const struct profile *profile, const struct group *whole,
                           struct tally tally) {
    struct group some = *whole;
    if (tally.flops != whole->tally.flops || tally.calls != whole->tally.calls) {
        some.tally = tally;
        some.timed_flops = tally.nanoseconds ? tally.flops : 0;
        judge(&some, site_ceiling(profile, whole->site));
    }
    return some;
}

void group_add(struct group *sum, const struct group *more) {
    // An estimate may be too high, so with one the sum is no bound.
    if (more->accuracy && sum->accuracy != ACCURACY_ESTIMATE)
        sum->accuracy = more->accuracy;
    tally_add(&sum->tally, more->tally);
    sum->timed_flops = flops_add(sum->timed_flops, more->timed_flops);
    sum->least_nanoseconds = flops_add(sum->least_nanoseconds, more->least_nanoseconds);
    sum->doubtful_flops = flops_add(sum->doubtful_flops, more->doubtful_flops);
    sum->time_sampled |= more->time_sampled;
}

struct group *groups_of_regions(const struct profile *profile) {
    struct group *groups = arena_allocate(profile->arena, profile->regions.count * sizeof *groups);
    if (!groups)
        return NULL;
    LIST_FOR_EACH(struct profile_region, region, profile->regions) {
        groups[region->index] = (struct group){
            .tally = {region->tally.flops, region->tally.calls, region->wall_nanoseconds},
            .timed_flops = region->tally.flops,
            .accuracy = region->is_inexact ? ACCURACY_ESTIMATE : ACCURACY_EXACT};
    }
    bool has_gpu = uses_gpu(profile);
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        struct group whole = group_of_site(profile, site);
        // Declared work may have run on the GPU.
        flops_t ceiling = has_gpu && !site->type ? 0 : site_ceiling(profile, site);
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            struct group some = group_of_some(profile, &whole, part->tally);
            flops_t least = nanoseconds_at_ceiling(part->tally.flops, ceiling);
            for (const struct profile_region *each = part->region; each; each = each->parent)
                group_add(&groups[each->index],
                          &(struct group){.least_nanoseconds = least,
                                          .doubtful_flops = some.doubtful_flops});
        }
    }
    return groups;
}

enum rate_state rate_state_of(const struct group *group) {
    if (!group->tally.nanoseconds || group->accuracy == ACCURACY_LOWER_BOUND)
        return RATE_UNKNOWN;
    return group->least_nanoseconds > group->tally.nanoseconds ||
                   group->doubtful_flops > group->timed_flops / DOUBTFUL_PART
               ? RATE_ABOVE_PEAK
               : RATE_KNOWN;
}

flops_t rate_of(const struct group *group) {
    return flops_multiply(group->timed_flops, SECOND) / group->tally.nanoseconds;
}

// Adds some of a site's calls under the name that has been written.
static void add_named(struct grouper *grouper, const struct group *whole, struct tally tally) {
    struct group more = group_of_some(grouper->profile, whole, tally);
    bool created;
    struct group *group = map_get(grouper->arena, &grouper->index, text_string(&grouper->name),
                                  grouper->name.length, sizeof *group, &created);
    if (created && list_push(grouper->arena, &grouper->groups, group))
        group->name = arena_copy_text(grouper->arena, text_string(&grouper->name));
    if (group)
        group_add(group, &more);
    grouper->name.length = 0;
}

static void add_shapes(struct grouper *grouper, const struct group *whole) {
    const struct profile_site *site = whole->site;
    static const struct profile_shape unknown;
    for (size_t i = 0; i < site->shapes.count || i == 0; i++) {
        const struct profile_shape *shape = site->shapes.count ? site->shapes.items[i] : &unknown;
        text_add_printable(&grouper->name, site->routine);
        text_add_between(&grouper->name, " ", shape->text ?: "(other shapes)", "");
        add_named(grouper, whole, site->shapes.count ? shape->tally : site->tally);
    }
}

static const char *home_of(const struct place *place) {
    return place->file ?: place->module ?: "unknown place";
}

// The file's name if `ending` is NULL, and then one more folder each time. NULL after the last.
static const char *longer_ending(const char *path, const char *ending) {
    if (ending == path || (ending && strlen(ending) > LONGEST_ENDING))
        return NULL;
    const char *slash =
        ending ? memrchr(path, '/', (size_t)(ending - 1 - path)) : strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static size_t *files_that_end_in(struct grouper *grouper, const char *ending) {
    bool created;
    return map_get(grouper->arena, &grouper->endings, ending, strlen(ending), sizeof(size_t),
                   &created);
}

static void count_endings(struct grouper *grouper) {
    struct map seen = {0};
    LIST_FOR_EACH(struct profile_site, site, grouper->profile->sites) {
        const char *path = home_of(&site->place);
        if (!set_add(grouper->arena, &seen, path))
            continue;
        for (const char *ending = NULL; (ending = longer_ending(path, ending));) {
            size_t *count = files_that_end_in(grouper, ending);
            if (count)
                ++*count;
        }
    }
}

// A file goes by its name, with as many folders as it takes to tell it from the others.
static const char *distinct_ending(struct grouper *grouper, const char *path) {
    for (const char *ending = NULL; (ending = longer_ending(path, ending));) {
        const size_t *count = files_that_end_in(grouper, ending);
        if (count && *count == 1)
            return ending;
    }
    return path;
}

static void name_place(struct grouper *grouper, const struct place *place, enum grouping grouping) {
    const char *home = distinct_ending(grouper, home_of(place));
    if (grouping == BY_FILE) {
        text_add_between(&grouper->name, "", home,
                         !place->file && place->module ? " (unknown file)" : "");
    } else {
        function_describe(&grouper->name, place->function ?: "unknown function");
        text_add_between(&grouper->name, " (", home, ")");
    }
}

static void name_part(struct text *name, const struct profile_part *part, enum grouping grouping) {
    if (grouping == BY_REGION && part->region) {
        region_describe(name, part->region);
    } else if (grouping == BY_LAYER) {
        text_add_printable(name, part->path ? part->path->layer->name : NO_LAYER);
    } else if (grouping == BY_PROCESS && part->process) {
        process_describe_briefly(name, part->process);
    } else if (grouping == BY_LIBRARY && part->library) {
        library_describe(name, part->library);
    } else {
        text_add(name, grouping == BY_REGION ? "(no region)" : "(unknown)");
    }
}

static void add_site(struct grouper *grouper, const struct group *whole, bool with_name) {
    struct group *group = list_push_copy(grouper->arena, &grouper->groups, whole, sizeof *whole);
    if (group && with_name) {
        struct text name = {.arena = grouper->arena};
        place_describe(&name, &whole->site->place);
        group->name = text_string(&name);
    }
}

#define COMPARISON(function, expression) \
    static bool function(const void *first, const void *second) { \
        const struct group *a = first; \
        const struct group *b = second; \
        return expression; \
    }

static flops_t rate_or_most(const struct group *group) {
    return rate_state_of(group) == RATE_KNOWN ? rate_of(group) : FLOPS_MAX;
}

COMPARISON(has_more_flops, a->tally.flops > b->tally.flops)
COMPARISON(took_longer, a->tally.nanoseconds > b->tally.nanoseconds)
COMPARISON(has_more_calls, a->tally.calls > b->tally.calls)
COMPARISON(is_slower, rate_or_most(a) < rate_or_most(b))
COMPARISON(is_earlier_name, strverscmp(a->name ?: "", b->name ?: "") < 0)

struct list groups_of(const struct profile *profile, enum grouping grouping, enum order order) {
    static bool (*const orders[])(const void *, const void *) = {
        has_more_flops, took_longer, has_more_calls, is_slower, is_earlier_name};
    struct grouper grouper = {
        .profile = profile, .arena = profile->arena, .name.arena = profile->arena};
    bool is_by_place = grouping == BY_FUNCTION || grouping == BY_FILE;
    if (is_by_place)
        count_endings(&grouper);
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        struct group whole = group_of_site(profile, site);
        if (grouping == BY_SITE) {
            add_site(&grouper, &whole, order == ORDER_NAME);
        } else if (grouping == BY_ROUTINE) {
            text_add_printable(&grouper.name, site->routine);
            add_named(&grouper, &whole, site->tally);
        } else if (grouping == BY_KIND) {
            text_add(&grouper.name, kind_names[kind_of_work(site->routine, site->type)]);
            add_named(&grouper, &whole, site->tally);
        } else if (grouping == BY_SHAPE) {
            add_shapes(&grouper, &whole);
        } else if (is_by_place) {
            name_place(&grouper, &site->place, grouping);
            add_named(&grouper, &whole, site->tally);
        } else {
            LIST_FOR_EACH(struct profile_part, part, site->parts) {
                name_part(&grouper.name, part, grouping);
                add_named(&grouper, &whole, part->tally);
            }
        }
    }
    // Sites come in order of FLOPs.
    if (grouping != BY_SITE || order != ORDER_FLOPS)
        list_sort(profile->arena, &grouper.groups, orders[order]);
    return grouper.groups;
}

const char *kinds_describe(const struct profile *profile) {
    flops_t flops[KIND_COUNT] = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        enum work_kind kind = kind_of_work(site->routine, site->type);
        flops[kind] = flops_add(flops[kind], site->tally.flops);
    }
    struct text text = {.arena = profile->arena};
    for (enum work_kind kind = 0; kind < KIND_COUNT; kind++)
        if (flops[kind])
            text_format(&text, "%s%s %s", text.length ? ", " : "",
                        as_scaled(flops[kind], "FLOP").text, kind_names[kind]);
    return flops[KIND_FFT] || flops[KIND_SPARSE] ? text_string(&text) : NULL;
}
