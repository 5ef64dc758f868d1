#include "report/model/profile.h"

#include "base/system.h"
#include "report/model/fortran.h"

#define MOST_POINTS 2048

void profile_init(struct profile *profile, struct arena *arena) {
    *profile = (struct profile){.arena = arena, .key.arena = arena, .exit_status = -1};
}

static struct tally tally_plus(struct tally a, struct tally b) {
    return (struct tally){flops_add(a.flops, b.flops), flops_add(a.calls, b.calls),
                          a.nanoseconds + b.nanoseconds};
}

void tally_add(struct tally *sum, struct tally more) {
    *sum = tally_plus(*sum, more);
}

struct tally tally_sum(struct list list) {
    struct tally sum = {0};
    LIST_FOR_EACH(struct tally, tally, list) {
        tally_add(&sum, *tally);
    }
    return sum;
}

const char *accuracy_name(enum accuracy accuracy) {
    static const char *const names[] = {"exact", "estimate", "lower_bound"};
    return names[accuracy];
}

const char *direction_name(enum direction direction) {
    static const char *const names[] = {NULL, "forward", "backward"};
    return names[direction];
}

// A key begins with the list that it is for.
static void key_begin(struct profile *profile, const struct list *list) {
    profile->key.length = 0;
    text_add_bytes(&profile->key, &list, sizeof(void *));
}

static void key_add_text(struct profile *profile, const char *text) {
    text_add_bytes(&profile->key, text ?: "", text ? strlen(text) + 1 : 1);
}

// All the calls of one line are one place. Without a line, the offset has to do.
static void key_add_place(struct profile *profile, const struct place *place) {
    key_add_text(profile, place->module);
    // Release 0.2 left a procedure's module out.
    key_add_text(profile, profile->is_merge ? fortran_bare_name(place->function) : place->function);
    key_add_text(profile, place->file);
    uint64_t position = place->line ?: place->offset;
    text_add_bytes(&profile->key, &position, sizeof position);
}

static void keep_fuller_name(struct place *place, const char *function) {
    if (fortran_bare_name(function) != function)
        place->function = function;
}

static void *find_in(struct profile *profile, struct map *index, struct list *list, size_t size) {
    bool created;
    void *item = map_get(profile->arena, index, text_string(&profile->key), profile->key.length,
                         size, &created);
    return item && (!created || list_push(profile->arena, list, item)) ? item : NULL;
}

static void *find_or_add(struct profile *profile, struct list *list, size_t size) {
    return find_in(profile, &profile->index, list, size);
}

struct profile_site *profile_site(struct profile *profile, const struct profile_site *like) {
    key_begin(profile, &profile->sites);
    const char *texts[] = {like->routine, like->type, direction_name(like->direction), like->device,
                           like->precision};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        key_add_text(profile, texts[i]);
    key_add_place(profile, &like->place);
    struct profile_site *site = find_or_add(profile, &profile->sites, sizeof *site);
    if (site && !site->routine)
        *site = *like;
    if (site && like->place.offset < site->place.offset)
        site->place.offset = like->place.offset;
    if (site)
        keep_fuller_name(&site->place, like->place.function);
    return site;
}

void profile_add_kernel(struct profile *profile, const char *name, uint64_t nanoseconds) {
    key_begin(profile, &profile->kernels);
    key_add_text(profile, name);
    struct profile_kernel *kernel = find_or_add(profile, &profile->kernels, sizeof *kernel);
    if (kernel)
        *kernel = (struct profile_kernel){kernel->nanoseconds + nanoseconds, name};
}

void profile_add_shape(struct profile *profile, struct profile_site *site, const char *text,
                       struct tally more) {
    key_begin(profile, &site->shapes);
    if (text)
        key_add_text(profile, text);
    struct profile_shape *shape = find_in(profile, &site->details, &site->shapes, sizeof *shape);
    if (shape)
        *shape = (struct profile_shape){tally_plus(shape->tally, more), text};
}

struct profile_frame *profile_frame(struct profile *profile, const struct place *place) {
    key_begin(profile, &profile->frames);
    key_add_place(profile, place);
    size_t count = profile->frames.count;
    struct profile_frame *frame = find_or_add(profile, &profile->frames, sizeof *frame);
    if (frame && profile->frames.count > count)
        *frame = (struct profile_frame){*place, count};
    if (frame)
        keep_fuller_name(&frame->place, place->function);
    return frame;
}

void profile_add_stack(struct profile *profile, struct profile_site *site, struct list frames,
                       struct tally more) {
    key_begin(profile, &site->stacks);
    if (frames.count)
        text_add_bytes(&profile->key, frames.items, frames.count * sizeof *frames.items);
    struct profile_stack *stack = find_in(profile, &site->details, &site->stacks, sizeof *stack);
    if (stack)
        *stack = (struct profile_stack){tally_plus(stack->tally, more), frames};
}

struct profile_library *profile_library(struct profile *profile, const char *name,
                                        const char *path) {
    key_begin(profile, &profile->libraries);
    key_add_text(profile, path);
    struct profile_library *library = find_or_add(profile, &profile->libraries, sizeof *library);
    if (library) {
        library->name = name;
        library->path = path;
    }
    return library;
}

struct profile_region *profile_region(struct profile *profile, struct profile_region *parent,
                                      const char *name) {
    key_begin(profile, &profile->regions);
    text_add_bytes(&profile->key, &parent, sizeof(void *));
    key_add_text(profile, name);
    struct profile_region *region = find_or_add(profile, &profile->regions, sizeof *region);
    if (region && !region->name) {
        *region = (struct profile_region){.name = name,
                                          .parent = parent,
                                          .index = profile->regions.count - 1,
                                          .depth = parent ? parent->depth + 1 : 0};
        list_push(profile->arena, parent ? &parent->children : &profile->outermost_regions, region);
    }
    return region;
}

struct profile_layer *profile_layer(struct profile *profile, const struct profile_layer *like) {
    key_begin(profile, &profile->layers);
    key_add_text(profile, like->name);
    key_add_text(profile, like->class_name);
    struct profile_layer *layer = find_or_add(profile, &profile->layers, sizeof *layer);
    if (layer && !layer->name) {
        *layer = *like;
        layer->index = profile->layers.count - 1;
    }
    if (layer)
        layer->shapes = layer->shapes ?: like->shapes;
    return layer;
}

struct profile_path *profile_path(struct profile *profile, struct profile_path *parent,
                                  struct profile_layer *layer) {
    const void *key[] = {parent, layer};
    key_begin(profile, &profile->paths);
    text_add_bytes(&profile->key, key, sizeof key);
    struct profile_path *path = layer ? find_or_add(profile, &profile->paths, sizeof *path) : NULL;
    if (path && !path->layer) {
        *path = (struct profile_path){.layer = layer,
                                      .parent = parent,
                                      .index = profile->paths.count - 1,
                                      .depth = parent ? parent->depth + 1 : 0};
        list_push(profile->arena, parent ? &parent->children : &profile->outermost_paths, path);
    }
    return path;
}

struct profile_process *profile_process(struct profile *profile,
                                        const struct profile_process *like) {
    key_begin(profile, &profile->processes);
    key_add_text(profile, like->host);
    key_add_text(profile, like->rank);
    key_add_text(profile, like->command);
    text_add_bytes(&profile->key, &like->pid, sizeof like->pid);
    struct profile_process *process = find_or_add(profile, &profile->processes, sizeof *process);
    if (process)
        *process = *like;
    return process;
}

void profile_add_part(struct profile *profile, struct profile_site *site,
                      struct profile_part more) {
    const void *key[] = {more.region, more.process, more.library, more.path};
    key_begin(profile, &site->parts);
    text_add_bytes(&profile->key, key, sizeof key);
    text_add_bytes(&profile->key, &more.threads, sizeof more.threads);
    text_add_bytes(&profile->key, &more.pass, sizeof more.pass);
    struct profile_library *library = more.threads ? more.library : NULL;
    if (library && more.threads > library->most_threads)
        library->most_threads = more.threads;
    if (library && (more.threads < library->fewest_threads || !library->fewest_threads))
        library->fewest_threads = more.threads;
    struct profile_part *part = find_in(profile, &site->details, &site->parts, sizeof *part);
    if (part) {
        tally_add(&more.tally, part->tally);
        *part = more;
    }
}

void profile_add_event(struct profile *profile, struct profile_event more) {
    list_push_copy(profile->arena, &profile->events, &more, sizeof more);
}

void profile_add_point(struct profile *profile, struct profile_point more) {
    const struct profile_point *last =
        profile->timeline.count ? profile->timeline.items[profile->timeline.count - 1] : NULL;
    if (last && more.nanoseconds <= last->nanoseconds)
        return;
    // A refund, or another thread's call, can make it seem to fall.
    more.flops = last && last->flops > more.flops ? last->flops : more.flops;
    list_push_copy(profile->arena, &profile->timeline, &more, sizeof more);
}

void profile_warn(struct profile *profile, const char *code, const char *message) {
    if (!code || !message)
        return;
    key_begin(profile, &profile->warnings);
    key_add_text(profile, code);
    key_add_text(profile, message);
    struct profile_warning *warning = find_or_add(profile, &profile->warnings, sizeof *warning);
    if (warning)
        *warning = (struct profile_warning){code, message};
}

void profile_drop_warnings(struct profile *profile, const char *code) {
    LIST_KEEP_IF(struct profile_warning, warning, profile->warnings,
                 strcmp(warning->code, code) != 0);
}

const char *profile_warning(const struct profile *profile, const char *code) {
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        if (strcmp(warning->code, code) == 0)
            return warning->message;
    }
    return NULL;
}

static bool is_larger(const void *first, const void *second) {
    const struct tally *a = first;
    const struct tally *b = second;
    return a->flops != b->flops ? a->flops > b->flops : a->calls > b->calls;
}

// Ties are broken by name, so that two runs of one program list their sites alike.
static bool site_precedes(const void *first, const void *second) {
    const struct profile_site *a = first;
    const struct profile_site *b = second;
    if (is_larger(a, b) || is_larger(b, a))
        return is_larger(a, b);
    int order = strcmp(a->place.file ?: "", b->place.file ?: "")
                    ?: (a->place.line > b->place.line) - (a->place.line < b->place.line)
                    ?: strcmp(a->routine, b->routine)
 ?: (int)a->direction - (int)b->direction
 ?: strcmp(a->type ?: "", b->type ?: "")
                    ?: strcmp(a->place.module ?: "", b->place.module ?: "");
    return order ? order < 0 : a->place.offset < b->place.offset;
}

static bool took_longer(const void *a, const void *b) {
    return ((const struct profile_kernel *)a)->nanoseconds >
           ((const struct profile_kernel *)b)->nanoseconds;
}

static bool is_earlier_place(const struct place *a, const struct place *b) {
    int order = strcmp(a->module ?: "", b->module ?: "")
                    ?: strcmp(a->file ?: "", b->file ?: "")
                    ?: strcmp(a->function ?: "", b->function ?: "");
    return order ? order < 0 : a->line < b->line;
}

static bool unseen_precedes(const void *first, const void *second) {
    const struct unseen_place *a = first;
    const struct unseen_place *b = second;
    if (a->arithmetic_nanoseconds != b->arithmetic_nanoseconds)
        return a->arithmetic_nanoseconds > b->arithmetic_nanoseconds;
    return a->nanoseconds != b->nanoseconds ? a->nanoseconds > b->nanoseconds
                                            : is_earlier_place(&a->place, &b->place);
}

static bool audited_precedes(const void *first, const void *second) {
    const struct audited_place *a = first;
    const struct audited_place *b = second;
    return a->executed_flops != b->executed_flops ? a->executed_flops > b->executed_flops
                                                  : is_earlier_place(&a->place, &b->place);
}

void profile_sort_outside(struct profile *profile) {
    list_sort(profile->arena, &profile->unseen.places, unseen_precedes);
    list_sort(profile->arena, &profile->audit.places, audited_precedes);
}

static void add_up_parts(struct profile *profile) {
    LIST_FOR_EACH(struct profile_region, region, profile->regions) {
        region->tally = (struct tally){0};
    }
    LIST_FOR_EACH(struct profile_process, process, profile->processes) {
        process->tally = (struct tally){0};
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            for (struct profile_region *region = part->region; region; region = region->parent) {
                tally_add(&region->tally, part->tally);
                region->is_inexact |= site->accuracy != ACCURACY_EXACT;
            }
            if (part->process)
                tally_add(&part->process->tally, part->tally);
        }
    }
}

void figures_add(struct layer_figures *sum, const struct layer_figures *more) {
    tally_add(&sum->tally, more->tally);
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        sum->passes[pass] = flops_add(sum->passes[pass], more->passes[pass]);
    sum->is_inexact |= more->is_inexact;
}

struct layer_figures figures_of(const struct profile_site *site, const struct profile_part *part) {
    struct layer_figures figures = {part->tally, .is_inexact = site->accuracy != ACCURACY_EXACT};
    bool is_backward = site->direction == DIRECTION_BACKWARD;
    figures.passes[part->pass ?: is_backward ? PASS_BACKWARD : PASS_FORWARD] = part->tally.flops;
    return figures;
}

// Profiles that are merged may have one name at two depths.
static bool is_within_itself(const struct profile_path *path) {
    for (const struct profile_path *outer = path->parent; outer; outer = outer->parent)
        if (outer->layer == path->layer)
            return true;
    return false;
}

static void add_up_layers(struct profile *profile) {
    if (!profile->paths.count)
        return;
    LIST_FOR_EACH(struct profile_path, path, profile->paths) {
        path->figures = path->layer->figures = (struct layer_figures){0};
        path->layer->runs = 0;
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            struct layer_figures figures = figures_of(site, part);
            for (struct profile_path *path = part->path; path; path = path->parent)
                figures_add(&path->figures, &figures);
        }
    }
    LIST_FOR_EACH(struct profile_path, path, profile->paths) {
        path->layer->runs = flops_add(path->layer->runs, path->runs);
        if (!is_within_itself(path))
            figures_add(&path->layer->figures, &path->figures);
    }
}

// Merging makes it longer than anyone can see.
static void thin_out(struct list *timeline) {
    size_t count = timeline->count;
    for (size_t i = 0; count > MOST_POINTS && i < MOST_POINTS; i++)
        timeline->items[i] = timeline->items[i * (count - 1) / (MOST_POINTS - 1)];
    timeline->count = count < MOST_POINTS ? count : MOST_POINTS;
}

#define NUMBER(type, list) \
    for (size_t i = 0; i < (list).count; i++) \
    ((type *)(list).items[i])->index = i

static bool is_lower_rank(const void *a, const void *b) {
    return ((const struct profile_rank *)a)->number < ((const struct profile_rank *)b)->number;
}

void profile_sort_ranks(struct profile *profile) {
    list_sort(profile->arena, &profile->job.ranks, is_lower_rank);
}

// What a list of shapes or stacks lacks, after a merge with a profile that had none.
static struct tally rest_of(struct tally whole, struct list details) {
    struct tally sum = tally_sum(details);
    if (!details.count || sum.flops >= whole.flops)
        return (struct tally){0};
    return (struct tally){whole.flops - sum.flops, less(whole.calls, sum.calls),
                          (uint64_t)less(whole.nanoseconds, sum.nanoseconds)};
}

static void complete_details(struct profile *profile, struct profile_site *site) {
    struct tally rest = rest_of(site->tally, site->shapes);
    if (rest.flops)
        profile_add_shape(profile, site, NULL, rest);
    rest = rest_of(site->tally, site->stacks);
    if (rest.flops)
        profile_add_stack(profile, site, (struct list){0}, rest);
}

void profile_finish(struct profile *profile) {
    struct arena *arena = profile->arena;
    profile->total = tally_sum(profile->sites);
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        complete_details(profile, site);
        list_sort(arena, &site->shapes, is_larger);
        list_sort(arena, &site->stacks, is_larger);
        list_sort(arena, &site->parts, is_larger);
    }
    add_up_parts(profile);
    add_up_layers(profile);
    thin_out(&profile->timeline);
    LIST_FOR_EACH(struct profile_region, region, profile->regions) {
        list_sort(arena, &region->children, is_larger);
    }
    list_sort(arena, &profile->outermost_regions, is_larger);
    list_sort(arena, &profile->sites, site_precedes);
    list_sort(arena, &profile->libraries, is_larger);
    list_sort(arena, &profile->processes, is_larger);
    profile_sort_ranks(profile);
    list_sort(arena, &profile->kernels, took_longer);
    profile_sort_outside(profile);
    NUMBER(struct profile_site, profile->sites);
    NUMBER(struct profile_library, profile->libraries);
    NUMBER(struct profile_process, profile->processes);
}
