#include "report/model/transposes.h"

#include <string.h>

#include "report/model/describe.h"

size_t shape_sizes_length(const char *shape) {
    const char *space = strrchr(shape, ' ');
    const char *word = space ? space + 1 : shape;
    size_t letters = strspn(word, "NTCRP?");
    bool is_transposes = letters && letters <= FORMULA_MAX_TRANSPOSES && !word[letters];
    return is_transposes ? (size_t)((space ?: shape) - shape) : strlen(shape);
}

bool has_transposes(const char *shape) {
    return shape && shape[shape_sizes_length(shape)];
}

static bool any_has_transposes(const struct profile_site *site) {
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (has_transposes(shape->text))
            return true;
    }
    return false;
}

static bool is_larger(const void *first, const void *second) {
    const struct tally *a = first;
    const struct tally *b = second;
    return a->flops != b->flops ? a->flops > b->flops : a->calls > b->calls;
}

struct list shapes_by_sizes(struct arena *arena, const struct profile_site *site) {
    if (!any_has_transposes(site))
        return site->shapes;
    struct list sums = {0};
    struct map index = {0};
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (!shape->text) {
            list_push(arena, &sums, shape);
            continue;
        }
        size_t length = shape_sizes_length(shape->text);
        bool created;
        struct profile_shape *sum =
            map_get(arena, &index, shape->text, length, sizeof *sum, &created);
        char *sizes = sum && created ? arena_allocate(arena, length + 1) : NULL;
        if (sizes && list_push(arena, &sums, sum))
            sum->text = memcpy(sizes, shape->text, length);
        if (sum)
            tally_add(&sum->tally, shape->tally);
    }
    list_sort(arena, &sums, is_larger);
    return sums;
}

const char *main_sizes(struct arena *arena, const struct profile_site *site) {
    return main_shape(&(struct profile_site){.shapes = shapes_by_sizes(arena, site)});
}

bool main_shapes_differ(struct arena *arena, const struct profile_site *a,
                        const struct profile_site *b) {
    if (a->lacks_transposes || b->lacks_transposes)
        return strcmp(main_sizes(arena, a) ?: "", main_sizes(arena, b) ?: "") != 0;
    return strcmp(main_shape(a) ?: "", main_shape(b) ?: "") != 0;
}

bool tells_transposes(const struct profile *profile) {
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (site->lacks_transposes)
            return false;
    }
    return true;
}

void drop_untold_transposes(struct profile *profile) {
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (site->lacks_transposes)
            site->shapes = shapes_by_sizes(profile->arena, site);
    }
}
