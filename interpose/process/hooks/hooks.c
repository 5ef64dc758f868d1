#include "interpose/process/hooks/hooks.h"

#define INTERCEPTOR "__interceptor_"

static bool claim_from(const struct system_hook *table, const char *name, struct hook *hook) {
    for (; table->name; table++) {
        if (table->name[0] == name[0] && table->name[1] == name[1] &&
            strcmp(table->name, name) == 0) {
            *hook =
                (struct hook){.handle = table->handle, .data = table->data, .words = table->words};
            return true;
        }
    }
    return false;
}

// Older versions of glibc spread these functions over three libraries.
void system_notice(struct object *object) {
    object->is_glibc = starts_with(object->soname, "libc.so.") ||
                       starts_with(object->soname, "libdl.so.") ||
                       starts_with(object->soname, "libpthread.so.");
}

// A sanitizer has looked libc's functions up before they could be redirected.
static bool claim_interceptor(const char *name, struct hook *hook) {
    name += strlen(INTERCEPTOR);
    name += starts_with(name, "trampoline_") ? strlen("trampoline_") : 0;
    bool is_claimed = *name && claim_from(exit_hooks, name, hook);
    hook->needs_detour = true;
    return is_claimed;
}

bool system_claim(struct object *object, const char *name, struct hook *hook) {
    if (name[0] == 'G' || (name[0] == '_' && name[1] == '_' && name[2] == 'k'))
        return claim_from(openmp_hooks, name, hook);
    if (name[0] == '_' && name[1] == '_' && name[2] == 'i' && starts_with(name, INTERCEPTOR))
        return claim_interceptor(name, hook);
    if (name[0] == 'M' || name[0] == 'P')
        return claim_from(mpi_hooks, name, hook);
    if (name[0] == '_' && name[1] == 'U')
        return claim_from(unwinder_hooks, name, hook);
    static const struct system_hook *const glibc_tables[] = {
        loader_hooks, exit_hooks, spawn_hooks, descriptor_hooks, seccomp_hooks, memory_lock_hooks};
    if (!object->is_glibc || !name[0])
        return false;
    for (size_t i = 0; i < sizeof glibc_tables / sizeof(void *); i++)
        if (claim_from(glibc_tables[i], name, hook))
            return true;
    return false;
}
