#include "interpose/bind/redirect.h"

#define LOOK_AHEAD 8

static const char FORBIDDEN[] = "the system forbids changing its memory";

static struct binding *create(struct object *object, void *real, const struct hook *hook) {
    struct binding *binding = binding_create(object, real, hook);
    if (!binding && hook->is_math)
        object->trouble = "too many routines are loaded at once";
    return binding;
}

void redirect_linked_functions(struct object *object, const struct elf_file *file,
                               const struct bind_client *client) {
    for (const Elf64_Sym *symbol = file->symbols; symbol < file->symbols + file->symbol_count;
         symbol++) {
        const char *name = elf_function_name(file, symbol);
        void *address = (void *)(object->base + symbol->st_value);
        struct hook hook;
        // A name without decoration may be any function of the program's own.
        if (!name || !client->claim(object, name, &hook) || !(hook.is_math || hook.needs_detour) ||
            !strchr(name, '_') || binding_of_function(address))
            continue;
        object->has_math |= hook.is_math;
        // The first binding only marks the address as done, for aliases and exports.
        struct binding *mark = create(object, address, &hook);
        struct binding *binding = mark ? create(object, address, &hook) : NULL;
        if (!binding)
            continue;
        bool is_made = arch_detour(object, binding, symbol->st_size);
        client->detoured(binding, name, is_made);
        if (!is_made && hook.is_math)
            object->trouble = "the start of a routine linked into it cannot be redirected";
    }
}

static void point_at_stub(struct object *object, Elf64_Sym *symbol, const struct binding *binding) {
    uint64_t value = (uintptr_t)binding_stub(binding) - object->base;
    symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
    __atomic_store_n(&symbol->st_value, value, __ATOMIC_RELEASE);
    object->patched_symbol = symbol;
    object->patched_value = value;
}

// One stub serves all the names of an address, so that aliases stay equal.
static void redirect_symbol(struct object *object, Elf64_Sym *symbol, const struct hook *hook,
                            struct span *redirected) {
    void *real = (void *)(object->base + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC && !(real = arch_resolve_ifunc(real)))
        return;
    if ((uintptr_t)real < redirected->lowest)
        redirected->lowest = (uintptr_t)real;
    if ((uintptr_t)real > redirected->highest)
        redirected->highest = (uintptr_t)real;
    struct binding *binding = binding_of_function(real);
    if (!binding && (binding = create(object, real, hook)))
        binding->symbol = symbol;
    if (binding && binding->hook.is_doubtful && binding->object == object)
        binding->hook = *hook;
    if (binding && binding->symbol)
        point_at_stub(object, symbol, binding);
}

static void redirect_unclaimed_aliases(struct object *object) {
    for (Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count;
         symbol++) {
        uintptr_t address = object->base + symbol->st_value;
        struct binding *binding = is_defined_function(symbol) && object_contains(object, address)
                                      ? binding_of_function((void *)address)
                                      : NULL;
        if (binding && binding->symbol) {
            point_at_stub(object, symbol, binding);
            // Of several names, dladdr() reports the first.
            if (binding->object == object && symbol < binding->symbol)
                binding->symbol = symbol;
        }
    }
}

void redirect_exports(struct object *object, claimer *claim, struct span *redirected) {
    size_t size = object->symbol_count * sizeof *object->symbols;
    int protection = 0;
    for (Elf64_Sym *symbol = object->symbols; symbol < object->symbols + object->symbol_count;
         symbol++) {
        // The names lie in another order than their symbols.
        if (symbol + LOOK_AHEAD < object->symbols + object->symbol_count)
            __builtin_prefetch(object_symbol_name(object, symbol + LOOK_AHEAD));
        struct hook hook;
        if (!is_defined_function(symbol) ||
            !claim(object, object_symbol_name(object, symbol), &hook))
            continue;
        object->has_math |= hook.is_math;
        if (!protection) {
            protection = object_protection(object, object->symbols);
            if (!memory_unprotect(object->symbols, size, protection))
                object->trouble = FORBIDDEN;
        }
        if (object->trouble != FORBIDDEN)
            redirect_symbol(object, symbol, &hook, redirected);
    }
    if (protection && object->trouble != FORBIDDEN) {
        redirect_unclaimed_aliases(object);
        memory_protect(object->symbols, size, protection);
    }
}

void redirect_slots(struct object *object, struct span targets) {
    FOR_EACH_RELOCATION(relocation, object) {
        if (!arch_relocation_holds_address(ELF64_R_TYPE(relocation->r_info)))
            continue;
        void *slot = (void *)(object->base + relocation->r_offset);
        void *target;
        memcpy(&target, slot, sizeof target);
        if ((uintptr_t)target < targets.lowest || (uintptr_t)target > targets.highest)
            continue;
        const struct binding *binding = binding_of_function(target);
        if (!binding || !binding->symbol)
            continue;
        uintptr_t stub = (uintptr_t)binding_stub(binding);
        if (!object_write(object, slot, &stub, sizeof stub) && binding->hook.is_math)
            object->trouble = FORBIDDEN;
    }
}

static inline void *slot_of_import(const struct object *object, const Elf64_Rela *relocation,
                                   const char *name) {
    const char *imported =
        object_symbol_name(object, &object->symbols[ELF64_R_SYM(relocation->r_info)]);
    return *imported == *name && arch_relocation_holds_address(ELF64_R_TYPE(relocation->r_info)) &&
                   strcmp(imported, name) == 0
               ? (void *)(object->base + relocation->r_offset)
               : NULL;
}

void *import_target(const struct object *object, const char *name) {
    FOR_EACH_RELOCATION(relocation, object) {
        void *const *slot = slot_of_import(object, relocation, name);
        if (slot && !object_contains(object, (uintptr_t)*slot))
            return *slot;
    }
    return NULL;
}

void redirect_import(const struct object *object, const char *name, void *replacement) {
    FOR_EACH_RELOCATION(relocation, object) {
        void *slot = slot_of_import(object, relocation, name);
        if (slot)
            object_write(object, slot, (void *)&replacement, sizeof replacement);
    }
}
