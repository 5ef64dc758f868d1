// The symbol table of an ELF file on disk, read with nothing but glibc.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/system.h"

#define BUILD_ID_SIZE 41

// The header of the library or program that this code is linked into, and so its first byte.
extern char __ehdr_start[] __attribute__((visibility("hidden"))); // NOLINT: the linker's

struct elf_file {
    const char *bytes;
    size_t size;
    uint64_t modified;
    char build_id[BUILD_ID_SIZE];
    bool stripped; // then the symbols are the exported ones
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    size_t names_size;
};

bool elf_file_open(struct elf_file *elf, int descriptor);
void elf_file_close(struct elf_file *elf);

// The name of a function that the file defines, or NULL if the symbol is something else.
const char *elf_function_name(const struct elf_file *elf, const Elf64_Sym *symbol);

// The address that the file gives to the code that is mapped from that part of it.
uint64_t elf_code_address(const struct elf_file *elf, uint64_t offset, uint64_t size);

// Looks through a note segment. Leaves `build_id` alone if there is none.
void elf_find_build_id(const char *notes, size_t size, size_t alignment,
                       char build_id[BUILD_ID_SIZE]);
