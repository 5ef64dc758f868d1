// An executable or shared library, as it lies in this process's memory.
#pragma once

#include <link.h>

#include "base/elf_file.h"

struct operation;

struct object {
    uintptr_t base;
    uintptr_t start; // of its segments
    uintptr_t end;
    const Elf64_Phdr *segments;
    int segment_count;
    const uint8_t *frame_index; // .eh_frame_hdr, or NULL

    Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    const char *soname; // empty if it has none
    struct relocations {
        const Elf64_Rela *first;
        size_t count;
    } relocations[2];
    void (**constructors)(void);
    size_t constructor_count;
    bool is_symbolic;
    bool is_executable;
    _Atomic bool was_unloaded; // since the last scan, so what lies there now may be another

    const char *path; // with links resolved; it outlives the object
    uint64_t modified;
    char build_id[BUILD_ID_SIZE];

    // What the binder did to it.
    const Elf64_Sym *patched_symbol; // one of those that now lead to a stub
    uint64_t patched_value;
    _Atomic bool has_bindings;
    bool has_math;
    const char *trouble; // why some of its routines could not be redirected

    // Kept for the binder's client.
    const char *library_name;
    const char *incidental_name; // serves as that, unless it is listed
    bool is_listed;              // in reports, even if it is never called
    bool is_glibc;
    _Atomic bool seen_in_stack;
    bool has_tripwire;
    bool hides_blas;             // one of its own, which it does not export
    bool is_warned_of_when_used; // by another back end, and so not when it is loaded
    bool has_error_handler;      // xerbla, which every BLAS and LAPACK has
    _Atomic uint8_t integer_width;
    // Fills in the library's build and threads, just before a counted call. It may be NULL.
    void (*_Atomic inquire)(const struct object *object, struct operation *operation);
    void *_Atomic inquiry;
};

void object_read(struct object *object, const struct dl_phdr_info *info);

static inline bool object_contains(const struct object *object, uintptr_t address) {
    return address >= object->start && address < object->end;
}

static inline const char *object_symbol_name(const struct object *object, const Elf64_Sym *symbol) {
    return object->names + symbol->st_name;
}

static inline bool is_defined_function(const Elf64_Sym *symbol) {
    int type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC);
}

#define FOR_EACH_RELOCATION(each, object) \
    for (const struct relocations *table = (object)->relocations; \
         table < (object)->relocations + 2; table++) \
        for (const Elf64_Rela *each = table->first; each && each < table->first + table->count; \
             each++)

// Makes read-only memory writable for a while. It stays executable, since a page may hold both
// symbols and code that another thread is running.
bool memory_unprotect(void *address, size_t size, int protection);
void memory_protect(void *address, size_t size, int protection);
bool memory_write(void *address, const void *bytes, size_t size, int protection);

// The protection that the loader gave an address of the object.
int object_protection(const struct object *object, const void *address);
bool object_write(const struct object *object, void *address, const void *bytes, size_t size);
