#include "report/offline/compare.h"

#include "base/hash.h"
#include "base/system.h"
#include "ledger/warnings.h"
#include "report/model/describe.h"
#include "report/model/fortran.h"
#include "report/model/transposes.h"
#include "report/model/verdict.h"
#include "report/offline/filter.h"

// What two sites must share, besides their operation.
enum likeness { SAME_PLACE = 1, SAME_LINE = 2, SAME_SHAPE = 4, SAME_WORK = 8 };

// The surest first. Where several are alike, they are paired in the order of their lines.
static const enum likeness passes[] = {
    SAME_PLACE | SAME_LINE | SAME_SHAPE | SAME_WORK,
    SAME_PLACE | SAME_SHAPE | SAME_WORK, // lines have moved
    SAME_PLACE | SAME_SHAPE,
    SAME_PLACE | SAME_LINE,
    SAME_SHAPE | SAME_WORK, // a function or file has a new name
    SAME_PLACE,
};

// Hashes of what may be alike, so that the passes need not visit the sites again.
struct candidate {
    const struct profile_site *site;
    struct traits {
        uint64_t operation;
        uint64_t place;
        uint64_t line;
        uint64_t shape;
        flops_t work;
    } traits;
    struct candidate *next; // that is alike
    bool is_paired;
};

struct matcher {
    struct arena *arena;
    struct list before; // the candidates that are still unpaired
    struct list after;
    struct list changes;
};

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_word(hash, hash_bytes(text ?: "", strlen(text ?: "")));
}

// Checkouts lie in different folders, so only a file's name counts.
static struct traits traits_of(struct arena *arena, const struct profile_site *site) {
    const struct place *place = &site->place;
    return (struct traits){
        hash_text(hash_text(site->direction, site->routine), site->type),
        hash_text(hash_text(0, base_name(place->file ?: place->module ?: "")), fortran_bare_name(place->function)),
        place->line ?: place->offset, hash_text(0, main_sizes(arena, site)), site->tally.flops};
}

static bool is_earlier(const void *a, const void *b) {
    return ((const struct candidate *)a)->traits.line < ((const struct candidate *)b)->traits.line;
}

static struct list candidates_of(struct arena *arena, const struct profile *profile) {
    struct list candidates = {0};
    struct candidate *all = arena_allocate(arena, profile->sites.count * sizeof *all);
    for (size_t i = 0; all && i < profile->sites.count; i++) {
        all[i].site = profile->sites.items[i];
        all[i].traits = traits_of(arena, all[i].site);
        list_push(arena, &candidates, &all[i]);
    }
    list_sort(arena, &candidates, is_earlier);
    return candidates;
}

static struct candidate **first_alike(struct arena *arena, struct map *map, struct traits traits,
                                      enum likeness likeness) {
    traits.place = likeness & SAME_PLACE ? traits.place : 0;
    traits.line = likeness & SAME_LINE ? traits.line : 0;
    traits.shape = likeness & SAME_SHAPE ? traits.shape : 0;
    traits.work = likeness & SAME_WORK ? traits.work : 0;
    bool created;
    return map_get(arena, map, &traits, sizeof traits, sizeof(void *), &created);
}

static void add_change(struct matcher *matcher, const struct candidate *old,
                       const struct candidate *new) {
    struct change *change = arena_allocate(matcher->arena, sizeof *change);
    if (change && list_push(matcher->arena, &matcher->changes, change))
        *change =
            (struct change){old ? old->site : NULL, new ? new->site : NULL,
                            flops_distance(old ? old->traits.work : 0, new ? new->traits.work : 0)};
}

static void pair_alike(struct matcher *matcher, enum likeness likeness) {
    struct arena scratch = {0};
    struct map alike = {0};
    for (size_t i = matcher->before.count; i-- > 0;) {
        struct candidate *old = matcher->before.items[i];
        struct candidate **first = first_alike(&scratch, &alike, old->traits, likeness);
        if (first) {
            old->next = *first;
            *first = old;
        }
    }
    LIST_FOR_EACH(struct candidate, new, matcher->after) {
        struct candidate **first = first_alike(&scratch, &alike, new->traits, likeness);
        if (first && *first) {
            (*first)->is_paired = new->is_paired = true;
            add_change(matcher, *first, new);
            *first = (*first)->next;
        }
    }
    matcher->arena->exhausted |= scratch.exhausted;
    arena_release(&scratch);
    LIST_KEEP_IF(struct candidate, old, matcher->before, !old->is_paired);
    LIST_KEEP_IF(struct candidate, new, matcher->after, !new->is_paired);
}

static bool is_larger(const void *a, const void *b) {
    return ((const struct change *)a)->size > ((const struct change *)b)->size;
}

struct list changes_between(const struct profile *before, const struct profile *after) {
    struct arena *arena = after->arena;
    struct matcher matcher = {
        arena, candidates_of(arena, before), candidates_of(arena, after), {0}};
    for (size_t i = 0; i < sizeof passes / sizeof *passes; i++)
        pair_alike(&matcher, passes[i]);
    LIST_FOR_EACH(struct candidate, old, matcher.before) {
        add_change(&matcher, old, NULL);
    }
    LIST_FOR_EACH(struct candidate, new, matcher.after) {
        add_change(&matcher, NULL, new);
    }
    list_sort(arena, &matcher.changes, is_larger);
    return matcher.changes;
}

const char *releases_differ(const struct profile *before, const struct profile *after) {
    static const char *const additions[][2] = {
        {"0.3", "FFTs, sparse products, small-matrix kernels, NumPy's own loops, ggml, TensorFlow, "
                "JAX, and PyTorch's quantized and compiled products"},
    };
    if (!before->counted_by || !after->counted_by)
        return NULL;
    bool is_newer = strverscmp(after->counted_by, before->counted_by) > 0;
    const char *older = (is_newer ? before : after)->counted_by;
    const char *newer = (is_newer ? after : before)->counted_by;
    struct text added = {.arena = after->arena};
    for (size_t i = 0; i < sizeof additions / sizeof *additions; i++)
        if (strverscmp(older, additions[i][0]) < 0 && strverscmp(newer, additions[i][0]) >= 0)
            text_format(&added, "%s%s", added.length ? "; " : "", additions[i][1]);
    if (!added.length)
        return NULL;
    struct text text = {.arena = after->arena};
    text_add_between(&text, "The old profile is from flopspy ", before->counted_by,
                     ", and the new");
    text_add_between(&text, " one from ", after->counted_by, ", which count different things. ");
    text_format(&text,
                "Only the %s one has %s. To compare like with like, make both with one release.",
                is_newer ? "new" : "old", text_string(&added));
    return text_string(&text);
}

const char *why_unreliable(const struct profile *profile) {
    struct text why = {.arena = profile->arena};
    if (!profile->complete)
        return "is incomplete: its run was stopped or killed";
    if (profile->exit_status > 0) {
        text_format(&why, "is of a run that failed, with exit status %d", profile->exit_status);
        return text_string(&why);
    }
    if (!profile->total.flops)
        return "is empty: no FLOPs were counted";
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        if (warning_effect(warning->code) == TOTAL_IS_CUT_SHORT) {
            text_format(&why, "is incomplete: it has the warning %s", warning->code);
            return text_string(&why);
        }
    }
    return NULL;
}

// Folders and numbers differ from one run to the next, and remedies from one release to the next.
static void add_gist(struct text *gist, const struct profile_warning *warning) {
    gist->length = 0;
    text_add_bytes(gist, warning->code, strlen(warning->code) + 1);
    const char *share = strstr(warning->message, FILTER_SHARE);
    if (share && strcmp(warning->code, "filtered") == 0) {
        text_add_bytes(gist, warning->message, (size_t)(share - warning->message));
        return;
    }
    size_t word = gist->length;
    const char *remedy = strstr(warning->message, " computes out of sight");
    for (const char *c = warning->message; *c && c != remedy; c++) {
        if (*c == '/')
            gist->length = word;
        else if (!strchr("0123456789,.", *c))
            text_add_bytes(gist, c, 1);
        word = *c == ' ' ? gist->length : word;
    }
}

// Returns the message of the first that is not in the map yet.
static const char *note_blind_spots(const struct profile *profile, struct arena *arena,
                                    struct map *known) {
    struct text text = {.arena = arena};
    const char *first_new = NULL;
    bool is_new;
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        add_gist(&text, warning);
        map_get(arena, known, text_string(&text), text.length, 1, &is_new);
        // Lower bounds are told apart by their routines. Unseen arithmetic is found only by
        // samples or an audit, which differ between runs and which a baseline may lack.
        if (is_new && warning_effect(warning->code) != TOTAL_IS_WHOLE &&
            strcmp(warning->code, "lower_bound") != 0 &&
            strcmp(warning->code, UNSEEN_ARITHMETIC) != 0)
            first_new = first_new ?: warning->message;
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (site->accuracy == ACCURACY_LOWER_BOUND && set_add(arena, known, site->routine) &&
            !first_new) {
            text = (struct text){.arena = arena};
            text_format(&text, "There is no formula for %s.", site->routine);
            first_new = text_string(&text);
        }
    }
    return first_new;
}

const char *new_blind_spot(const struct profile *before, const struct profile *after) {
    struct map known = {0};
    note_blind_spots(before, after->arena, &known);
    return note_blind_spots(after, after->arena, &known);
}
