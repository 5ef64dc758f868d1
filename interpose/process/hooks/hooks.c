#include "interpose/process/hooks/hooks.h"
#include "interpose/backend/claims.h"

#define INTERCEPTOR "__interceptor_"

// All but the first few are looked for only in glibc.
static const struct entry_point *const tables[] = {
    openmp_hooks, runtime_exit_hooks, loader_hooks,  exit_hooks,
    spawn_hooks,  descriptor_hooks,   seccomp_hooks, memory_lock_hooks};
#define TABLES_FOR_ANY_OBJECT 2
#define TABLE_COUNT (sizeof tables / sizeof(void *))

// For each first letter, a bit for each that follows it. Most names are turned away by that.
static uint64_t seconds[UCHAR_MAX + 1];

void system_prepare(void) {
    for (size_t i = 0; i < TABLE_COUNT; i++)
        for (const struct entry_point *row = tables[i]; row->name; row++)
            seconds[(unsigned char)row->name[0]] |= (uint64_t)1 << (row->name[1] & 63);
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
    bool is_claimed = *name && entry_point_claim(exit_hooks, name, hook);
    hook->needs_detour = true;
    return is_claimed;
}

bool system_claim(struct object *object, const char *name, struct hook *hook) {
    if (!name[0] || !(seconds[(unsigned char)name[0]] >> (name[1] & 63) & 1))
        return false;
    if (name[1] == '_' && starts_with(name, INTERCEPTOR))
        return claim_interceptor(name, hook);
    for (size_t i = 0; i < (object->is_glibc ? TABLE_COUNT : TABLES_FOR_ANY_OBJECT); i++)
        if (entry_point_claim(tables[i], name, hook))
            return true;
    return false;
}
