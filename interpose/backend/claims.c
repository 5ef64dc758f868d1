#include "interpose/backend/claims.h"

#include "interpose/backend/plans.h"

static void *on_entry_point(struct binding *binding, struct call_frame *frame) {
    const struct entry_point *entry = entry_point_of(binding);
    return backend_handle_often(binding, frame, entry->describe, entry->failure);
}

struct hook entry_point_hook(const struct entry_point *entry) {
    static handler *const handlers[] = {
        [PLAN_NONE] = on_entry_point,  [PLAN_MAKE] = plan_make, [PLAN_FILL_IN] = plan_make,
        [PLAN_PREPARE] = plan_prepare, [PLAN_RUN] = plan_run,   [PLAN_FORGET] = plan_forget};
    return (struct hook){.handle = entry->handle ?: handlers[entry->plan],
                         .data = entry,
                         .words = entry->words,
                         .is_math = entry->describe || entry->plan == PLAN_RUN,
                         .needs_detour = entry->plan == PLAN_FORGET || entry->plan == PLAN_PREPARE};
}

const struct entry_point *entry_point_find(const struct entry_point *table, const char *name) {
    for (const struct entry_point *entry = table; entry->name; entry++)
        if (entry->name[0] == name[0] && entry->name[1] == name[1] &&
            strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

bool entry_point_claim(const struct entry_point *table, const char *name, struct hook *hook) {
    const struct entry_point *entry = entry_point_find(table, name);
    if (entry)
        *hook = entry_point_hook(entry);
    return entry;
}

// For each first letter, a bit for each back end that may want such a name. Mangled names go by 0.
static uint64_t takers[UCHAR_MAX + 1];

void backends_prepare(void) {
    for (int i = 0; backends[i]; i++) {
        const char *initials = backends[i]->initials;
        takers[0] |= (uint64_t)backends[i]->claims_cpp << i;
        for (int letter = 1; !initials && letter <= UCHAR_MAX; letter++)
            takers[letter] |= (uint64_t)1 << i;
        for (; initials && *initials; initials++)
            takers[(unsigned char)*initials] |= (uint64_t)1 << i;
    }
}

bool backends_claim(struct object *object, const char *name, struct hook *hook) {
    unsigned char letter = name[0] == '_' && name[1] == 'Z' ? 0 : name[0];
    for (uint64_t left = takers[letter]; left; left &= left - 1) {
        const struct backend *backend = backends[__builtin_ctzll(left)];
        bool is_in_table =
            backend->entry_points && entry_point_claim(backend->entry_points, name, hook);
        if (!is_in_table && !(backend->claim && backend->claim(object, name, hook)))
            continue;
        if (backend->is_incidental)
            object->incidental_name = backend->name;
        else if (is_in_table)
            object->library_name = object->library_name ?: backend->name;
        object->is_listed |= hook->is_math && !backend->is_incidental;
        return true;
    }
    return false;
}
