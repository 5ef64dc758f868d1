#include "interpose/backend/cpp.h"

#include <string.h>

#include "interpose/bind/redirect.h"

#define MOST_CLASSES 24
// Before its functions, a vtable has an offset and its class's type.
#define VTABLE_HEAD 2

static struct {
    void *const *original;
    void *words[VTABLE_HEAD + MOST_VIRTUAL_FUNCTIONS];
} vtables[MOST_CLASSES];

const char *cpp_class_name(const void *object) {
    const char *const *const *vtable = *(const char *const *const *const *)object;
    return vtable[-1] ? vtable[-1][1] : "";
}

void cpp_delete(const struct object *library, void *memory) {
    // An allocator may have replaced it, so it is the one that the library itself is bound to.
    static struct {
        const struct object *library;
        void (*function)(void *);
    } known[4];
    void (*release)(void *) = NULL;
    if (library) {
        HOLD_BRIEF_LOCK();
        size_t i = 0;
        while (i + 1 < sizeof known / sizeof *known && known[i].library &&
               known[i].library != library)
            i++;
        if (known[i].library != library || !known[i].function)
            known[i] = (typeof(*known)){library, import_target(library, "_ZdlPv")};
        release = known[i].function;
    }
    if (release)
        release(memory);
}

static bool is_marked(const void *object) {
    return *(const uintptr_t *)object - (uintptr_t)vtables < sizeof vtables;
}

void *cpp_object_find(const struct handle_table *table, const void *object) {
    return is_marked(object) ? handle_find(table, object) : NULL;
}

void *cpp_object_add(struct handle_table *table, void *object) {
    void *const *original = *(void *const **)object;
    int i = 0;
    while (i < MOST_CLASSES && vtables[i].original && vtables[i].original != original)
        i++;
    void *value = i < MOST_CLASSES && !is_marked(object) ? handle_add(table, object) : NULL;
    if (!value)
        return NULL;
    if (!vtables[i].original)
        memcpy((void *)vtables[i].words, (void *)(original - VTABLE_HEAD), sizeof vtables[i].words);
    vtables[i].original = original;
    __atomic_store_n((void ***)object, vtables[i].words + VTABLE_HEAD, __ATOMIC_RELEASE);
    return value;
}
