// Most objects announce themselves as they are loaded (start.c). The others are found when the
// program looks a symbol up. That needs a lock which dlsym() itself does not take, and which
// another thread may hold for as long as it likes, so it is done only if there may be such an
// object.
#include <dlfcn.h>

#include "interpose/process/hooks/hooks.h"
#include "interpose/process/providers.h"

// Since the last scan. Its symbols can be found without its handle.
static _Atomic bool has_opened_global;

void loader_note_scan(void) {
    has_opened_global = false;
}

// It ends in a jump, so the loader searches the true caller's $ORIGIN and RUNPATH.
static void *on_dlopen(struct binding *binding, struct call_frame *frame) {
    if (frame_pointer(frame, 0) && (frame_word(frame, 1) & RTLD_GLOBAL))
        has_opened_global = true;
    return binding->real;
}

// In glibc a handle is the object's link map.
static struct object *object_of(const struct link_map *handle) {
    KEEP_ERRNO();
    return handle ? bind_object_at((uintptr_t)handle->l_ld) : NULL;
}

// The same file may come back to the same address, and would be taken for known.
static void *on_dlclose(struct binding *binding, struct call_frame *frame) {
    struct object *object = object_of(frame_pointer(frame, 0));
    uintptr_t start = object ? object->start : 0;
    arch_call(binding->real, frame, binding->hook.words);
    KEEP_ERRNO();
    if (object && !memory_is_readable((void *)start))
        object->was_unloaded = true;
    return NULL;
}

// A dlopen() may have failed, or named a library that was there already. So the program's own scope
// is asked first, in a way that ties no library to this one.
static bool is_global_and_unknown(const struct binding *binding, const struct call_frame *frame) {
    void *(*look_up)(void *, const char *, const char *) = binding->real;
    KEEP_ERRNO();
    void *found =
        look_up(dlopen(NULL, RTLD_LAZY), frame_pointer(frame, 1), frame_pointer(frame, 2));
    const struct object *object = bind_object_at((uintptr_t)found);
    return found && !binding_of_stub(found) && (!object || object->was_unloaded);
}

static bool may_reach_unknown(const struct binding *binding, const struct call_frame *frame) {
    void *handle = frame_pointer(frame, 0);
    if (handle == RTLD_NEXT)
        return has_opened_global;
    const struct object *object = object_of(handle);
    if (handle == RTLD_DEFAULT || (object && object->is_executable))
        return has_opened_global && is_global_and_unknown(binding, frame);
    return !object || object->was_unloaded;
}

// It ends in a jump, so RTLD_NEXT sees the true caller.
static void *on_dlsym(struct binding *binding, struct call_frame *frame) {
    if (may_reach_unknown(binding, frame))
        providers_scan();
    return binding->real;
}

static void *on_dlmopen(struct binding *binding, struct call_frame *frame) {
    const char *file = frame_pointer(frame, 1);
    if (file && (frame_word(frame, 2) & RTLD_GLOBAL))
        has_opened_global = true;
    if ((Lmid_t)frame_word(frame, 0) != LM_ID_BASE && file)
        run_warn("dlmopen",
                 "%s is opened with dlmopen, and calls in another namespace are out of sight. Open "
                 "it with dlopen to have them counted.",
                 file);
    return binding->real;
}

// Programs ask which library a routine is from, and what an address is called. The loader would
// place a stub in flopspy, and no longer knows the name of a function whose symbol was changed.
static void *on_dladdr(struct binding *binding, struct call_frame *frame) {
    void *asked = frame_pointer(frame, 0);
    const struct binding *stub = binding_of_stub(asked);
    if (stub)
        frame->registers[0] = (uintptr_t)stub->real;
    arch_call(binding->real, frame, binding->hook.words);

    Dl_info *info = frame_pointer(frame, 1);
    if (!(int)frame->result[0] || (!stub && info->dli_sname))
        return NULL;
    KEEP_ERRNO();
    const struct object *object = bind_object_at(frame_word(frame, 0));
    const struct binding *found = object ? binding_around(object, frame_pointer(frame, 0)) : NULL;
    if (found) {
        info->dli_sname = object_symbol_name(object, found->symbol);
        info->dli_saddr = stub ? asked : found->real;
        if (binding->hook.words == 4 && (int)frame_word(frame, 3) == RTLD_DL_SYMENT)
            *(const Elf64_Sym **)frame_pointer(frame, 2) = found->symbol;
    }
    return NULL;
}

READY_AT_LOAD const struct entry_point loader_hooks[] = {
    {"dlopen", 2, .handle = on_dlopen},   {"dlclose", 1, .handle = on_dlclose},
    {"dlsym", 2, .handle = on_dlsym},     {"dlvsym", 3, .handle = on_dlsym},
    {"dlmopen", 3, .handle = on_dlmopen}, {"dladdr", 2, .handle = on_dladdr},
    {"dladdr1", 4, .handle = on_dladdr},  {0},
};
