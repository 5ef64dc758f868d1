// RTLD_LOCAL hides a library's symbols, but not its name. If the host later asked for a library of
// that name, or of one that it brought in, the loader would hand out ours in place of the one on
// the host's own search path: the system's old liblzma to a Python that ships a newer one.
#include "interpose/site/private_library.h"

#include <dlfcn.h>

#include "interpose/bind/redirect.h"

// How glibc's link_map has gone on after its public part since 2.4. It is checked before use.
struct whole_link_map {
    struct link_map map;
    struct link_map *real;
    Lmid_t namespace;
    struct requested_name {
        char *name;
    } *requested;
};

struct opened {
    struct link_map *first;
    const struct import_replacement *imports;
};

static bool is_needed_by(const struct link_map *map, const struct object *object,
                         const char *name) {
    for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(object->names + entry->d_un.d_val, name) == 0)
            return true;
    return false;
}

static void hide_name(struct link_map *map, const struct object *object) {
    struct whole_link_map *whole = (struct whole_link_map *)map;
    if (whole->real == map && whole->namespace == LM_ID_BASE && *object->soname &&
        strcmp(whole->requested->name, object->soname) == 0 &&
        object_write(object, (char *)object->soname, "#", 1))
        whole->requested->name[0] = '#';
}

// What the library brought in follows it in the loader's list.
static void make_private(void *argument) {
    const struct opened *opened = argument;
    const struct object *library = bind_object_at((uintptr_t)opened->first->l_ld);
    if (!library)
        return;
    for (const struct import_replacement *each = opened->imports; each->name; each++)
        redirect_import(library, each->name, each->function);
    for (struct link_map *map = opened->first; map; map = map->l_next) {
        const struct object *object = bind_object_at((uintptr_t)map->l_ld);
        if (!object || (object != library && !is_needed_by(opened->first, library, object->soname)))
            break;
        hide_name(map, object);
    }
}

void *private_library_open(const char *name, const struct import_replacement *imports) {
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    // In glibc a handle is the link map.
    if (!handle && (handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)))
        bind_with_objects(make_private, &(struct opened){handle, imports});
    dlerror();
    return handle;
}
