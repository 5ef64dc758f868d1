#include "interpose/bind/binding.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "base/system.h"
#include "interpose/bind/brief_lock.h"

#define BUCKET_COUNT 4096
#define FILTER_BITS 65536

// Not static, because the stubs refer to it.
_Alignas(CACHE_LINE) struct binding bindings[STUB_COUNT];

// Changed under the brief lock, and read without it.
static _Atomic uint32_t used;
static uint32_t first_free;
static _Atomic uint32_t buckets[BUCKET_COUNT];

// A bit is set for each address that has ever had a binding. A scan asks of many more that have
// none, and in the buckets each of those would cost a wrong guess of the processor's.
static _Atomic uint64_t filter[FILTER_BITS / 64];

static size_t filter_bit(const void *real) {
    return hash_word(0, (uintptr_t)real) % FILTER_BITS;
}

static _Atomic uint32_t *bucket_of(const void *real) {
    return &buckets[hash_word(0, (uintptr_t)real) % BUCKET_COUNT];
}

struct binding *binding_create(struct object *object, void *real, const struct hook *hook) {
    HOLD_BRIEF_LOCK();
    uint32_t number = first_free ?: used < STUB_COUNT ? used + 1 : 0;
    struct binding *binding = number ? &bindings[number - 1] : NULL;
    if (binding) {
        first_free = first_free ? binding->next : 0;
        _Atomic uint32_t *bucket = bucket_of(real);
        *binding = (struct binding){
            .entry = arch_enter, .hook = *hook, .real = real, .object = object, .next = *bucket};
        filter[filter_bit(real) / 64] |= (uint64_t)1 << filter_bit(real) % 64;
        atomic_store_explicit(bucket, number, memory_order_release);
        atomic_store_explicit(&used, number > used ? number : used, memory_order_release);
        object->has_bindings = true;
    }
    return binding;
}

static void *pass_on(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    return binding->real;
}

void binding_stand_down(struct binding *binding) {
    __atomic_store_n(&binding->hook.handle, pass_on, __ATOMIC_RELEASE); // a detour has no entry
    __atomic_store_n(&binding->entry, arch_pass_on, __ATOMIC_RELEASE);
}

void binding_resume(struct binding *binding, handler *handle) {
    if (__atomic_load_n(&binding->entry, __ATOMIC_ACQUIRE) == arch_enter)
        return;
    __atomic_store_n(&binding->hook.handle, handle, __ATOMIC_RELEASE);
    __atomic_store_n(&binding->entry, arch_enter, __ATOMIC_RELEASE);
}

void bindings_stand_down_unless(bool (*is_kept)(const struct binding *binding)) {
    for (uint32_t i = 0; i < used; i++)
        if (!is_kept(&bindings[i]))
            binding_stand_down(&bindings[i]);
}

static void binding_destroy(struct binding *binding) {
    uint32_t number = (uint32_t)(binding - bindings) + 1;
    _Atomic uint32_t *link = bucket_of(binding->real);
    while (*link && *link != number)
        link = &bindings[*link - 1].next;
    if (*link)
        *link = binding->next;
    binding->object = NULL;
    binding->next = first_free;
    first_free = number;
}

void bindings_retire(const struct object *object) {
    HOLD_BRIEF_LOCK();
    for (uint32_t i = 0; i < used; i++)
        if (bindings[i].object == object)
            binding_destroy(&bindings[i]);
}

struct binding *binding_of_function(const void *real) {
    if (!(filter[filter_bit(real) / 64] >> filter_bit(real) % 64 & 1))
        return NULL;
    for (uint32_t number = *bucket_of(real); number; number = bindings[number - 1].next)
        if (bindings[number - 1].real == real)
            return &bindings[number - 1];
    return NULL;
}

struct binding *binding_with_data(const void *real, const void *data) {
    for (uint32_t number = *bucket_of(real); number; number = bindings[number - 1].next)
        if (bindings[number - 1].real == real && bindings[number - 1].hook.data == data)
            return &bindings[number - 1];
    return NULL;
}

const struct binding *binding_around(const struct object *object, const void *address) {
    for (const struct binding *binding = bindings; binding < bindings + used; binding++) {
        if (binding->object != object || !binding->symbol)
            continue;
        uintptr_t offset = (uintptr_t)address - (uintptr_t)binding->real;
        if (!offset || offset < binding->symbol->st_size)
            return binding;
    }
    return NULL;
}

const void *binding_stub(const struct binding *binding) {
    return arch_stubs[binding - bindings];
}

struct binding *binding_of_stub(const void *address) {
    uintptr_t index = ((uintptr_t)address - (uintptr_t)arch_stubs) / STUB_SIZE;
    return index < STUB_COUNT && bindings[index].object ? &bindings[index] : NULL;
}

static void *find_export(const struct object *object, const char *name, int type) {
    for (size_t i = 0; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        const char *candidate = object_symbol_name(object, symbol);
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != type ||
            *candidate != *name || strcmp(candidate, name) != 0)
            continue;
        void *address = (void *)(object->base + symbol->st_value);
        const struct binding *binding = binding_of_stub(address);
        return binding ? binding->real : address;
    }
    return NULL;
}

void *object_function(const struct object *object, const char *name) {
    return find_export(object, name, STT_FUNC);
}

void *object_variable(const struct object *object, const char *name) {
    return find_export(object, name, STT_OBJECT);
}
