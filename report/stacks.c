#include "report/stacks.h"

// Code that a program calls BLAS through, and that is not the user's to change.
static const char *const system_folders[] = {
    "/lib/",     "/lib64/",       "/bin/",         "/usr/lib/",          "/usr/lib64/",
    "/usr/bin/", "/usr/libexec/", "/usr/include/", "/usr/local/include/"};
static const char *const library_sources[] = {"/Eigen/src/",    "/armadillo_bits/", "/include/c++/",
                                              "/xtensor-blas/", "/xflens/",         "/blaze/math/"};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};
static const char *const library_namespaces[] = {
    "Eigen::", "arma::", "std::", "_ZN5Eigen", "_ZN4arma", "_ZNSt"};
static const char *const library_modules[] = {
    "libarmadillo", "libblas",           "libblis",     "libc.so", "libcblas",
    "libflexiblas", "libflopspy",        "libgfortran", "libgomp", "libgsl",
    "libiomp",      "liblapack",         "libmkl_",     "libomp",  "libopenblas",
    "libscalapack", "libscipy_openblas", "libstdc++"};

#define ANY(test, text, table) any(test, text, table, sizeof(table) / sizeof *(table))

static bool any(bool (*test)(const char *, const char *), const char *text,
                const char *const *table, size_t count) {
    for (size_t i = 0; text && i < count; i++)
        if (test(text, table[i]))
            return true;
    return false;
}

static bool contains(const char *text, const char *part) {
    return strstr(text, part);
}

bool place_is_users(const struct place *place) {
    if (ANY(starts_with, place->module, system_folders) ||
        ANY(contains, place->module, package_folders) ||
        ANY(starts_with, base_name(place->module ?: ""), library_modules))
        return false;
    if (place->file)
        return !ANY(starts_with, place->file, system_folders) &&
               !ANY(contains, place->file, library_sources);
    return !ANY(starts_with, place->function, library_namespaces);
}

// What lies beyond an interpreter's own frames says nothing about the script.
static bool is_interpreter(const struct place *place) {
    const char *name = base_name(place->module ?: "");
    return starts_with(name, "libpython") || starts_with(name, "python");
}

struct place user_place(struct list places) {
    LIST_FOR_EACH(struct place, place, places) {
        if (is_interpreter(place))
            break;
        if (place_is_users(place))
            return *place;
    }
    return places.count ? *(struct place *)places.items[0] : (struct place){0};
}

const char *module_path(const struct ledger *ledger, ledger_ref module) {
    const struct module_key *key = entry_key(ledger, module);
    return key ? entry_key(ledger, key->path) : NULL;
}

static struct module *module_of(struct stack_resolver *stacks, ledger_ref ref) {
    const struct module_key *key = entry_key(stacks->ledger, ref);
    if (!key || !key->path)
        return NULL;
    bool created;
    struct module *module =
        map_get(stacks->arena, &stacks->index, &ref, sizeof ref, sizeof *module, &created);
    if (created) {
        module->path = entry_key(stacks->ledger, key->path) ?: "";
        module->build_id = entry_key(stacks->ledger, key->build_id) ?: "";
        module->modified = key->modified;
        list_push(stacks->arena, &stacks->modules, module);
    }
    return module;
}

static struct address *address_of(struct stack_resolver *stacks, const struct frame_key *frame) {
    bool created;
    struct address *address =
        map_get(stacks->arena, &stacks->index, frame, sizeof *frame, sizeof *address, &created);
    if (created) {
        address->offset = frame->offset;
        struct module *module = module_of(stacks, frame->module);
        if (module)
            list_push(stacks->arena, &module->addresses, address);
    }
    return address;
}

static size_t frames_of(const struct ledger *ledger, ledger_ref stack,
                        const struct frame_key **frames) {
    const struct entry *entry = ledger_at(ledger, stack);
    *frames = entry_key(ledger, stack);
    return entry ? entry->key_size / sizeof **frames : 0;
}

void stacks_want(struct stack_resolver *stacks, ledger_ref stack) {
    const struct frame_key *frames;
    for (size_t i = 0, count = frames_of(stacks->ledger, stack, &frames); i < count; i++)
        address_of(stacks, &frames[i]);
}

static bool is_lower(const void *a, const void *b) {
    return ((const struct address *)a)->offset < ((const struct address *)b)->offset;
}

const char *stacks_resolve(struct stack_resolver *stacks, resolver *resolve) {
    LIST_FOR_EACH(struct module, module, stacks->modules) {
        list_sort(stacks->arena, &module->addresses, is_lower);
    }
    return stacks->modules.count ? resolve(stacks->arena, &stacks->modules) : NULL;
}

struct list stacks_places(struct stack_resolver *stacks, ledger_ref stack) {
    struct list places = {0};
    const struct frame_key *frames;
    for (size_t i = 0, count = frames_of(stacks->ledger, stack, &frames); i < count; i++) {
        struct address *address = address_of(stacks, &frames[i]);
        if (!address)
            break;
        if (!address->places.count) {
            struct module module = {.path = module_path(stacks->ledger, frames[i].module)};
            address_add_place(stacks->arena, &module, address, NULL, NULL, 0);
        }
        LIST_FOR_EACH(struct place, place, address->places) {
            list_push(stacks->arena, &places, place);
        }
    }
    return places;
}
