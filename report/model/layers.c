#include "report/model/layers.h"

#include "base/system.h"

const char *pass_name(enum pass pass) {
    static const char *const names[PASS_COUNT] = {"forward", "backward", "recomputed"};
    return names[pass];
}

struct layer_figures figures_outside_layers(const struct profile *profile) {
    struct layer_figures sum = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            struct layer_figures figures = figures_of(site, part);
            if (!part->path)
                figures_add(&sum, &figures);
        }
    }
    return sum;
}

// Its name, without that of the layer above where it begins with that.
static const char *label_of(const struct profile_path *path) {
    const char *name = path->layer->name, *above = path->parent ? path->parent->layer->name : "";
    size_t length = strlen(above);
    return length && starts_with(name, above) && name[length] == '.' ? name + length + 1 : name;
}

// The label without the number that it ends in, as in "3", "block3" or "Net#2".
static size_t stem_length(const char *label) {
    size_t length = strlen(label);
    while (length && label[length - 1] >= '0' && label[length - 1] <= '9')
        length--;
    return length;
}

static bool belongs_in(const struct layer_row *row, const struct profile_path *path, bool folds) {
    const char *label = label_of(path);
    size_t stem = stem_length(label);
    if (!folds || strcmp(row->first->class_name, path->layer->class_name) != 0)
        return false;
    // Two linear layers of one size are no repeated block.
    bool is_block = path->children.count && path->parent && label[stem];
    return strcmp(row->label, label) == 0 ||
           (is_block && row->first->parameters == path->layer->parameters &&
            stem_length(row->label) == stem && strncmp(row->label, label, stem) == 0);
}

static void label_fold(struct arena *arena, struct layer_row *row) {
    struct map labels = {0};
    const char *last = row->label;
    LIST_FOR_EACH(struct profile_path, path, row->paths) {
        if (set_add(arena, &labels, label_of(path))) {
            last = label_of(path);
            row->count++;
        }
    }
    if (row->count > 1) {
        struct text label = {.arena = arena};
        text_format(&label, "%s..%s (%zu)", row->label, last + stem_length(last), row->count);
        row->label = text_string(&label);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as layers nest
static struct list rows_of(struct arena *arena, struct list paths, bool folds) {
    struct list rows = {0};
    LIST_FOR_EACH(struct profile_path, path, paths) {
        struct layer_row *row = NULL;
        for (size_t i = folds ? rows.count : 0; i-- > 0 && !row;)
            row = belongs_in(rows.items[i], path, folds) ? rows.items[i] : NULL;
        struct layer_row fresh = {.first = path->layer, .label = label_of(path)};
        if (!row && !(row = list_push_copy(arena, &rows, &fresh, sizeof fresh)))
            break;
        figures_add(&row->figures, &path->figures);
        row->parameters = flops_add(row->parameters, path->layer->parameters);
        row->runs = flops_add(row->runs, path->runs);
        list_push(arena, &row->paths, path);
    }
    LIST_FOR_EACH(struct layer_row, row, rows) {
        struct list inner = {0};
        LIST_FOR_EACH(struct profile_path, path, row->paths) {
            LIST_FOR_EACH(struct profile_path, child, path->children) {
                list_push(arena, &inner, child);
            }
        }
        row->children = rows_of(arena, inner, folds);
        label_fold(arena, row);
    }
    return rows;
}

struct list layer_rows(const struct profile *profile, bool folds) {
    return rows_of(profile->arena, profile->outermost_paths, folds);
}
