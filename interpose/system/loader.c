// dlopen() itself is left alone: a wrapper would change whose $ORIGIN and RUNPATH it searches.
#include <dlfcn.h>

#include "interpose/providers.h"
#include "interpose/run.h"
#include "interpose/system/system.h"

// Finds the objects that have no load hook. It ends in a jump, so RTLD_NEXT sees the true caller.
static void *on_dlsym(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    providers_scan();
    return binding->real;
}

static void *on_dlmopen(struct binding *binding, struct call_frame *frame) {
    const char *file = frame_pointer(frame, 1);
    if ((Lmid_t)frame_word(frame, 0) != LM_ID_BASE && file)
        run_warn("dlmopen",
                 "%s is opened with dlmopen, and calls in another namespace are out of sight. Open "
                 "it with dlopen to have them counted.",
                 file);
    return binding->real;
}

struct symbol_query {
    const void *address;
    const Elf64_Sym *symbol;
    const char *name;
    void *start;
};

static void find_symbol(void *argument) {
    struct symbol_query *query = argument;
    const struct binding *binding = binding_around(query->address);
    if (binding) {
        query->symbol = binding->symbol;
        query->name = object_symbol_name(binding->object, binding->symbol);
        query->start = binding->real;
    }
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
    struct symbol_query query = {.address = frame_pointer(frame, 0)};
    if ((int)frame->result[0] && (stub || !info->dli_sname))
        bind_with_objects(find_symbol, &query);
    if (query.symbol) {
        info->dli_sname = query.name;
        info->dli_saddr = stub ? asked : query.start;
        if (binding->hook.words == 4 && (int)frame_word(frame, 3) == RTLD_DL_SYMENT)
            *(const Elf64_Sym **)frame_pointer(frame, 2) = query.symbol;
    }
    return NULL;
}

const struct system_hook loader_hooks[] = {
    {"dlsym", on_dlsym, 2, NULL},     {"dlvsym", on_dlsym, 3, NULL},
    {"dlmopen", on_dlmopen, 3, NULL}, {"dladdr", on_dladdr, 2, NULL},
    {"dladdr1", on_dladdr, 4, NULL},  {0},
};
