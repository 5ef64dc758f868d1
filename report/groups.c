#include "report/groups.h"

#include "ledger/system.h"
#include "report/describe.h"
#include "report/peak.h"

const char *const grouping_names[] = {"site", "routine", "shape", "library", "region", "process"};
const char *const order_names[] = {"flops", "time", "calls", "rate", "name"};

struct grouper {
    struct arena *arena;
    struct list groups;
    struct map index;
    struct text name;
};

struct group group_of_site(const struct profile_site *site) {
    struct tally timed = timed_part(site);
    return (struct group){.tally = {site->tally.flops, site->tally.calls, timed.nanoseconds},
                          .timed_flops = timed.nanoseconds ? timed.flops : 0,
                          .accuracy = site->accuracy,
                          .time_sampled = site->time_sampled,
                          .site = site};
}

void group_add(struct group *sum, const struct group *more) {
    // An estimate may be too high, so with one the sum is no bound.
    if (more->accuracy && sum->accuracy != ACCURACY_ESTIMATE)
        sum->accuracy = more->accuracy;
    tally_add(&sum->tally, more->tally);
    sum->timed_flops = flops_add(sum->timed_flops, more->timed_flops);
    sum->time_sampled |= more->time_sampled;
}

// Adds some of a site's calls under the name that has been written.
static void add_named(struct grouper *grouper, const struct profile_site *site,
                      struct tally tally) {
    struct group more = group_of_site(site);
    if (tally.flops != site->tally.flops || tally.calls != site->tally.calls) {
        more.tally = tally;
        more.timed_flops = tally.nanoseconds ? tally.flops : 0;
    }
    bool created;
    struct group *group = map_get(grouper->arena, &grouper->index, text_string(&grouper->name),
                                  grouper->name.length, sizeof *group, &created);
    if (created && list_push(grouper->arena, &grouper->groups, group))
        group->name = arena_copy_text(grouper->arena, text_string(&grouper->name));
    if (group)
        group_add(group, &more);
    grouper->name.length = 0;
}

static void add_shapes(struct grouper *grouper, const struct profile_site *site) {
    static const struct profile_shape unknown;
    for (size_t i = 0; i < site->shapes.count || i == 0; i++) {
        const struct profile_shape *shape = site->shapes.count ? site->shapes.items[i] : &unknown;
        text_add_printable(&grouper->name, site->routine);
        text_add(&grouper->name, " ");
        text_add_printable(&grouper->name, shape->text ?: "(other shapes)");
        add_named(grouper, site, site->shapes.count ? shape->tally : site->tally);
    }
}

static void name_part(struct text *name, const struct profile_part *part, enum grouping grouping) {
    if (grouping == BY_REGION && part->region) {
        region_describe(name, part->region);
    } else if (grouping == BY_PROCESS && part->process) {
        process_describe_briefly(name, part->process);
    } else if (grouping == BY_LIBRARY && part->library) {
        library_describe(name, part->library);
    } else {
        text_add(name, grouping == BY_REGION ? "(no region)" : "(unknown)");
    }
}

static void add_site(struct grouper *grouper, const struct profile_site *site, bool with_name) {
    struct group *group = arena_allocate(grouper->arena, sizeof *group);
    if (!group || !list_push(grouper->arena, &grouper->groups, group))
        return;
    *group = group_of_site(site);
    if (with_name) {
        struct text name = {.arena = grouper->arena};
        place_describe(&name, &site->place);
        group->name = text_string(&name);
    }
}

#define COMPARISON(function, expression) \
    static bool function(const void *first, const void *second) { \
        const struct group *a = first; \
        const struct group *b = second; \
        return expression; \
    }

static flops_t rate_of(const struct group *group) {
    bool is_known = group->tally.nanoseconds && group->accuracy != ACCURACY_LOWER_BOUND;
    return is_known ? flops_multiply(group->timed_flops, SECOND) / group->tally.nanoseconds
                    : FLOPS_MAX;
}

COMPARISON(has_more_flops, a->tally.flops > b->tally.flops)
COMPARISON(took_longer, a->tally.nanoseconds > b->tally.nanoseconds)
COMPARISON(has_more_calls, a->tally.calls > b->tally.calls)
COMPARISON(is_slower, rate_of(a) < rate_of(b))
COMPARISON(is_earlier_name, strverscmp(a->name ?: "", b->name ?: "") < 0)

struct list groups_of(const struct profile *profile, enum grouping grouping, enum order order) {
    static bool (*const orders[])(const void *, const void *) = {
        has_more_flops, took_longer, has_more_calls, is_slower, is_earlier_name};
    struct grouper grouper = {.arena = profile->arena, .name.arena = profile->arena};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (grouping == BY_SITE) {
            add_site(&grouper, site, order == ORDER_NAME);
        } else if (grouping == BY_ROUTINE) {
            text_add_printable(&grouper.name, site->routine);
            add_named(&grouper, site, site->tally);
        } else if (grouping == BY_SHAPE) {
            add_shapes(&grouper, site);
        } else {
            LIST_FOR_EACH(struct profile_part, part, site->parts) {
                name_part(&grouper.name, part, grouping);
                add_named(&grouper, site, part->tally);
            }
        }
    }
    // Sites come in order of FLOPs.
    if (grouping != BY_SITE || order != ORDER_FLOPS)
        list_sort(profile->arena, &grouper.groups, orders[order]);
    return grouper.groups;
}
