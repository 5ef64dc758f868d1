#include "interpose/system/system.h"

static bool claim_from(const struct system_hook *table, const char *name, struct hook *hook) {
    for (; table->name; table++) {
        if (table->name[1] == name[1] && strcmp(table->name, name) == 0) {
            *hook =
                (struct hook){.handle = table->handle, .data = table->data, .words = table->words};
            return true;
        }
    }
    return false;
}

// Older versions of glibc spread these functions over three libraries.
static bool is_glibc(const struct object *object) {
    return starts_with(object->soname, "libc.so.") || starts_with(object->soname, "libdl.so.") ||
           starts_with(object->soname, "libpthread.so.");
}

bool system_claim(struct object *object, const char *name, struct hook *hook) {
    if (name[0] == 'G' || (name[0] == '_' && name[1] == '_' && name[2] == 'k'))
        return claim_from(openmp_hooks, name, hook);
    if (name[0] == '_' && name[1] == 'U')
        return claim_from(unwinder_hooks, name, hook);
    return name[0] && name[1] != 'Z' && is_glibc(object) &&
           (claim_from(loader_hooks, name, hook) || claim_from(exit_hooks, name, hook) ||
            claim_from(spawn_hooks, name, hook));
}
