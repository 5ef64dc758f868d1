#include "interpose/bind/object.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The GNU table does not say how many symbols there are: the last chain of the last bucket ends
// with the last.
static size_t count_gnu_symbols(const uint32_t *table) {
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + (size_t)table[2] * 2;
    const uint32_t *chains = buckets + table[0];
    uint32_t last = 0;
    for (uint32_t i = table[0]; i > 0 && !last; i--)
        last = buckets[i - 1];
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

static void read_dynamic(struct object *object, const Elf64_Dyn *entry) {
    size_t relative_count = 0;
    size_t soname = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        uintptr_t value = entry->d_un.d_val;
        // The loader has added the base already, unless the section is read-only.
        void *pointer = (void *)(object_contains(object, value) ? value : object->base + value);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            object->symbols = pointer;
            break;
        case DT_STRTAB:
            object->names = pointer;
            break;
        case DT_HASH:
            object->symbol_count = ((const uint32_t *)pointer)[1];
            break;
        case DT_GNU_HASH:
            object->symbol_count = object->symbol_count ?: count_gnu_symbols(pointer);
            break;
        case DT_RELA:
        case DT_JMPREL:
            object->relocations[entry->d_tag == DT_JMPREL].first = pointer;
            break;
        case DT_RELASZ:
        case DT_PLTRELSZ:
            object->relocations[entry->d_tag == DT_PLTRELSZ].count = value / sizeof(Elf64_Rela);
            break;
        case DT_RELACOUNT:
            relative_count = value;
            break;
        case DT_INIT_ARRAY:
            object->constructors = (void (**)(void))(object->base + value);
            break;
        case DT_INIT_ARRAYSZ:
            object->constructor_count = value / sizeof(void *);
            break;
        case DT_SONAME:
            soname = value;
            break;
        case DT_SYMBOLIC:
        case DT_FLAGS:
            object->is_symbolic |= entry->d_tag == DT_SYMBOLIC || (value & DF_SYMBOLIC);
            break;
        default:
            break;
        }
    }
    // Relative relocations come first, are most of them, and name no symbol.
    if (relative_count && relative_count <= object->relocations[0].count) {
        object->relocations[0].first += relative_count;
        object->relocations[0].count -= relative_count;
    }
    if (!object->symbols || !object->names)
        object->symbol_count = 0;
    else if (soname)
        object->soname = object->names + soname;
}

void object_read(struct object *object, const struct dl_phdr_info *info) {
    *object = (struct object){.base = info->dlpi_addr,
                              .start = UINTPTR_MAX,
                              .segments = info->dlpi_phdr,
                              .segment_count = info->dlpi_phnum,
                              .soname = ""};
    const Elf64_Dyn *dynamic = NULL;
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t start = object->base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < object->start)
            object->start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > object->end)
            object->end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const Elf64_Dyn *)start;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object->frame_index = (const uint8_t *)start;
    }
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *notes = &object->segments[i];
        const char *start = (const char *)(object->base + notes->p_vaddr);
        // Tools that rewrite libraries can leave a note, or the index below, outside the loaded
        // segments.
        if (notes->p_type == PT_NOTE && object_protection(object, start) &&
            object_protection(object, start + notes->p_memsz - 1))
            elf_find_build_id(start, notes->p_memsz, notes->p_align, object->build_id);
    }
    if (!object_protection(object, object->frame_index))
        object->frame_index = NULL;
    if (dynamic)
        read_dynamic(object, dynamic);
}

static int change_pages(void *address, size_t size, int protection) {
    uintptr_t start = (uintptr_t)address & -(uintptr_t)getpagesize();
    return mprotect((void *)start, (uintptr_t)address + size - start, protection);
}

bool memory_unprotect(void *address, size_t size, int protection) {
    return protection &&
           ((protection & PROT_WRITE) || change_pages(address, size, protection | PROT_WRITE) == 0);
}

void memory_protect(void *address, size_t size, int protection) {
    if (!(protection & PROT_WRITE))
        change_pages(address, size, protection);
}

bool memory_write(void *address, const void *bytes, size_t size, int protection) {
    if (!memory_unprotect(address, size, protection))
        return false;
    // Another thread may be calling through a slot, so it changes in one store.
    if (size == sizeof(uintptr_t) && (uintptr_t)address % size == 0)
        __atomic_store_n((uintptr_t *)address, *(const uintptr_t *)bytes, __ATOMIC_RELEASE);
    else
        memcpy(address, bytes, size);
    if (protection & PROT_EXEC)
        __builtin___clear_cache(address, (char *)address + size);
    memory_protect(address, size, protection);
    return true;
}

int object_protection(const struct object *object, const void *address) {
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    uintptr_t offset = (uintptr_t)address - object->base;
    int protection = PROT_NONE;
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t start = segment->p_vaddr & page_mask;
        uintptr_t end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && offset >= start && offset < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && offset >= start && offset < end)
            protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                         (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

bool object_write(const struct object *object, void *address, const void *bytes, size_t size) {
    return memory_write(address, bytes, size, object_protection(object, address));
}
