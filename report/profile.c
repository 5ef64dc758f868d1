#include "report/profile.h"

#include <inttypes.h>

#include "ledger/system.h"

#define LONGEST_FUNCTION_SHOWN 60

void profile_init(struct profile *profile, struct arena *arena) {
    *profile = (struct profile){.arena = arena, .key.arena = arena, .exit_status = -1};
}

void tally_add(struct tally *sum, struct tally more) {
    sum->flops = flops_add(sum->flops, more.flops);
    sum->calls = flops_add(sum->calls, more.calls);
    sum->nanoseconds += more.nanoseconds;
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
    key_add_text(profile, place->function);
    key_add_text(profile, place->file);
    uint64_t position = place->line ?: place->offset;
    text_add_bytes(&profile->key, &position, sizeof position);
}

static void *find_or_add(struct profile *profile, struct list *list, size_t size) {
    bool created;
    void *item = map_get(profile->arena, &profile->index, text_string(&profile->key),
                         profile->key.length, size, &created);
    return item && (!created || list_push(profile->arena, list, item)) ? item : NULL;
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
        site->place = like->place;
    return site;
}

struct profile_kernel *profile_kernel(struct profile *profile, const char *name) {
    key_begin(profile, &profile->kernels);
    key_add_text(profile, name);
    struct profile_kernel *kernel = find_or_add(profile, &profile->kernels, sizeof *kernel);
    if (kernel)
        kernel->name = name;
    return kernel;
}

struct profile_shape *profile_shape(struct profile *profile, struct profile_site *site,
                                    const char *text) {
    key_begin(profile, &site->shapes);
    if (text)
        key_add_text(profile, text);
    struct profile_shape *shape = find_or_add(profile, &site->shapes, sizeof *shape);
    if (shape)
        shape->text = text;
    return shape;
}

struct profile_frame *profile_frame(struct profile *profile, const struct place *place) {
    key_begin(profile, &profile->frames);
    key_add_place(profile, place);
    size_t count = profile->frames.count;
    struct profile_frame *frame = find_or_add(profile, &profile->frames, sizeof *frame);
    if (frame && profile->frames.count > count)
        *frame = (struct profile_frame){*place, count};
    return frame;
}

struct profile_stack *profile_stack(struct profile *profile, struct profile_site *site,
                                    struct list frames) {
    key_begin(profile, &site->stacks);
    if (frames.count)
        text_add_bytes(&profile->key, frames.items, frames.count * sizeof *frames.items);
    struct profile_stack *stack = find_or_add(profile, &site->stacks, sizeof *stack);
    if (stack)
        stack->frames = frames;
    return stack;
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

void profile_finish(struct profile *profile) {
    profile->total = (struct tally){0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        tally_add(&profile->total, site->tally);
        list_sort(profile->arena, &site->shapes, is_larger);
        list_sort(profile->arena, &site->stacks, is_larger);
    }
    list_sort(profile->arena, &profile->sites, site_precedes);
    list_sort(profile->arena, &profile->libraries, is_larger);
    list_sort(profile->arena, &profile->kernels, took_longer);
}

// C++ names run to hundreds of characters, so template and function arguments are left out.
void function_describe(struct text *text, const char *function) {
    struct text brief = {.arena = text->arena};
    int depth = 0;
    for (const char *c = function; *c && brief.length < LONGEST_FUNCTION_SHOWN; c++) {
        size_t symbol = starts_with(c, "operator()") ? 10
                        : starts_with(c, "operator") ? 8 + strspn(c + 8, "<>-=")
                                                     : 0;
        // A compiler's copy of a function is still that function.
        if (starts_with(c, " [clone") || starts_with(c, ".isra") || starts_with(c, ".constprop") ||
            starts_with(c, ".part") || strcmp(c, " const") == 0)
            break;
        if (starts_with(c, "(anonymous namespace)::")) {
            c += strlen("(anonymous namespace):");
        } else if (symbol) {
            text_add_bytes(&brief, c, depth ? 0 : symbol);
            c += symbol - 1;
        } else if (*c == '<' || *c == '(') {
            depth++;
        } else if (depth && (*c == '>' || *c == ')')) {
            depth--;
        } else if (!depth) {
            text_add_bytes(&brief, c, 1);
        }
    }
    text_add_printable(text, brief.length ? brief.bytes : function);
}

void place_describe(struct text *text, const struct place *place) {
    if (place->file) {
        text_add_printable(text, base_name(place->file));
        if (place->line)
            text_format(text, ":%" PRIu32, place->line);
        text_add(text, place->function ? " " : "");
    }
    if (place->function)
        function_describe(text, place->function);
    if (place->file)
        return;
    text_add(text, place->function ? " (" : "");
    if (place->module) {
        text_add_printable(text, base_name(place->module));
        text_format(text, "+0x%" PRIx64, place->offset);
    } else if (place->offset) {
        text_format(text, "generated code at 0x%" PRIx64, place->offset);
    } else {
        text_add(text, "unknown place");
    }
    text_add(text, place->function ? ")" : "");
}
