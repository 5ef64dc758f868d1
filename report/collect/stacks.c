#include "report/collect/stacks.h"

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

static void add_script_place(struct stack_resolver *stacks, const struct frame_key *frame,
                             struct address *address) {
    struct place place = {.function = entry_key(stacks->ledger, frame->function),
                          .file = entry_key(stacks->ledger, frame->module),
                          .line = (uint32_t)frame->offset};
    list_push_copy(stacks->arena, &address->places, &place, sizeof place);
}

static struct address *address_of(struct stack_resolver *stacks, const struct frame_key *frame) {
    bool created;
    struct address *address =
        map_get(stacks->arena, &stacks->index, frame, sizeof *frame, sizeof *address, &created);
    if (created) {
        address->offset = frame->offset;
        struct module *module = frame->function ? NULL : module_of(stacks, frame->module);
        if (frame->function)
            add_script_place(stacks, frame, address);
        else if (module)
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
