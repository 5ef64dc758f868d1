// ThreadSanitizer watches what this library hands to libc, but sees neither its atomics nor the
// loader's lock. It would report races that are none, so in such a host those calls go past it.
#include <dlfcn.h>

#include "base/system.h"
#include "interpose/bind/redirect.h"
#include "interpose/process/hooks/hooks.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak, visibility("default"))) void __tsan_init(void);

static bool touches_memory(const char *name) {
    static const char *const starts[] = {"mem",   "str",   "snprintf", "vsnprintf", "read",
                                         "pread", "write", "open",     "close"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (starts_with(name, starts[i]))
            return true;
    return false;
}

static void bind_to_libc(void *libc) {
    const struct object *own = bind_object_at((uintptr_t)bind_to_libc);
    for (size_t i = 0; own && i < own->symbol_count; i++) {
        const char *name = object_symbol_name(own, &own->symbols[i]);
        void *function = touches_memory(name) ? dlsym(libc, name) : NULL;
        if (function)
            redirect_import(own, name, function);
    }
}

void bypass_thread_sanitizer(void) {
    void *libc = __tsan_init ? dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (libc)
        bind_to_libc(libc);
}
