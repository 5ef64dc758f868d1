#include "report/ranks.h"

#include <inttypes.h>

#include "ledger/job.h"
#include "report/peak.h"

#define MOST_RANGES 12

static struct profile_rank *rank_named(struct profile *profile, struct map *ranks, const char *name,
                                       bool adds) {
    bool is_new;
    struct profile_rank *rank =
        map_get(profile->arena, ranks, name, strlen(name), sizeof *rank, &is_new);
    if (rank && adds && !rank->host && list_push(profile->arena, &profile->job.ranks, rank))
        rank->host = profile->host;
    return rank && rank->host ? rank : NULL;
}

// A rank that has a GPU is held against that alone.
static void add_part(const struct profile *profile, struct profile_rank *rank,
                     const struct profile_site *site, struct tally tally) {
    tally_add(&rank->tally, tally);
    if (site->device && !rank->device)
        *rank = (struct profile_rank){rank->tally, rank->number, rank->host, .device = site->device,
                                      .wall_nanoseconds = rank->wall_nanoseconds};
    struct peak peak = !site->device == !rank->device ? site_peak(profile, site) : (struct peak){0};
    if (peak.rate) {
        rank->nanoseconds_at_peak += (uint64_t)(flops_multiply(tally.flops, SECOND) / peak.rate);
        rank->peak_is_estimate |= peak.source == PEAK_ESTIMATED;
    }
}

void ranks_collect(struct profile *profile, const struct ledger *ledger) {
    const struct rank_key *lowest = job_lowest_rank(ledger);
    struct map ranks = {0};
    if (!lowest)
        return;
    profile->job.id = entry_key(ledger, lowest->job);
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_RANKS) {
        const struct rank_key *key = (const struct rank_key *)entry->key;
        struct profile_rank *rank =
            key->launcher == lowest->launcher
                ? rank_named(profile, &ranks, as_integer(key->rank).text, true)
                : NULL;
        if (!rank)
            continue;
        rank->number = key->rank;
        rank->wall_nanoseconds = profile->nanoseconds;
        if (key->world_size > profile->job.world_size)
            profile->job.world_size = key->world_size;
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            const char *name = part->process ? part->process->rank : NULL;
            struct profile_rank *rank = name ? rank_named(profile, &ranks, name, false) : NULL;
            if (rank)
                add_part(profile, rank, site, part->tally);
        }
    }
    profile_sort_ranks(profile);
}

struct ranges {
    struct text text;
    size_t count;
    uint64_t members;
    uint32_t first;
    uint32_t last;
};

static void end_range(struct ranges *ranges) {
    if (ranges->count && ranges->count <= MOST_RANGES) {
        text_format(&ranges->text, "%s%" PRIu32, ranges->count > 1 ? ", " : "", ranges->first);
        if (ranges->last > ranges->first)
            text_format(&ranges->text, "-%" PRIu32, ranges->last);
    }
}

// In rising order.
static void add_range(struct ranges *ranges, uint32_t first, uint32_t last) {
    if (ranges->count && first <= ranges->last)
        return;
    if (!ranges->count || first > ranges->last + 1) {
        end_range(ranges);
        ranges->count++;
        ranges->first = first;
    }
    ranges->last = last;
    ranges->members += (uint64_t)last - first + 1;
}

static void describe_ranges(struct text *text, struct ranges *ranges) {
    end_range(ranges);
    text_format(text, "rank%s %s%s", ranges->members == 1 ? "" : "s", text_string(&ranges->text),
                ranges->count > MOST_RANGES ? " and more" : "");
}

void ranks_describe(struct text *text, const struct profile *profile) {
    struct ranges present = {.text.arena = text->arena};
    LIST_FOR_EACH(struct profile_rank, rank, profile->job.ranks) {
        add_range(&present, rank->number, rank->number);
    }
    describe_ranges(text, &present);
    text_format(text, " of %" PRIu32, profile->job.world_size);
}

static void warn_of(struct profile *profile, const char *code, const char *before,
                    struct ranges *ranges, const char *after) {
    struct text message = {.arena = profile->arena};
    text_add(&message, before);
    describe_ranges(&message, ranges);
    text_add(&message, after);
    if (ranges->count)
        profile_warn(profile, code, text_string(&message));
}

void ranks_check(struct profile *profile) {
    struct ranges missing = {.text.arena = profile->arena};
    struct ranges twice = {.text.arena = profile->arena};
    uint64_t next = 0;
    LIST_FOR_EACH(struct profile_rank, rank, profile->job.ranks) {
        if (rank->number > next)
            add_range(&missing, (uint32_t)next, rank->number - 1);
        if (rank->number < next)
            add_range(&twice, rank->number, rank->number);
        next = (uint64_t)rank->number + 1;
    }
    if (next && next < profile->job.world_size)
        add_range(&missing, (uint32_t)next, profile->job.world_size - 1);
    warn_of(profile, "missing_ranks", "The total lacks ", &missing,
            ". Add their profiles. A host that was killed leaves none.");
    warn_of(profile, "duplicate_ranks", "The total counts ", &twice,
            " more than once. Give each profile once, and those of one launch only.");
}
