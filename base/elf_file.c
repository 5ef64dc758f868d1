#include "base/elf_file.h"

#include <sys/mman.h>

// The bytes at an offset, if the file has them all.
static const void *part(const struct elf_file *elf, uint64_t offset, uint64_t size) {
    return offset <= elf->size && size <= elf->size - offset ? elf->bytes + offset : NULL;
}

static const void *table_at(const struct elf_file *elf, uint64_t offset, uint64_t size) {
    return offset % sizeof(Elf64_Off) == 0 ? part(elf, offset, size) : NULL;
}

void elf_find_build_id(const char *notes, size_t size, size_t alignment,
                       char build_id[BUILD_ID_SIZE]) {
    size_t mask = alignment == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t value = (at + sizeof note + note.n_namesz + mask) & ~mask;
        if (value + note.n_descsz > size)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + at + sizeof note, "GNU", 4) == 0) {
            size_t length = 0;
            for (size_t i = 0; i < note.n_descsz && length + 2 < BUILD_ID_SIZE; i++) {
                build_id[length++] = "0123456789abcdef"[(notes[value + i] >> 4) & 15];
                build_id[length++] = "0123456789abcdef"[notes[value + i] & 15];
            }
            build_id[length] = '\0';
            return;
        }
        at = (value + note.n_descsz + mask) & ~mask;
    }
}

static void find_symbols(struct elf_file *elf, const Elf64_Ehdr *header) {
    const Elf64_Shdr *sections = table_at(elf, header->e_shoff, header->e_shnum * sizeof *sections);
    for (unsigned i = 0; sections && elf->stripped && i < header->e_shnum; i++) {
        const Elf64_Shdr *table = &sections[i];
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
            table->sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *strings = &sections[table->sh_link];
        const Elf64_Sym *symbols = table_at(elf, table->sh_offset, table->sh_size);
        const char *names = part(elf, strings->sh_offset, strings->sh_size);
        if (!symbols || !names || !strings->sh_size || names[strings->sh_size - 1])
            continue;
        elf->stripped = table->sh_type != SHT_SYMTAB;
        elf->symbols = symbols;
        elf->symbol_count = table->sh_size / sizeof *symbols;
        elf->names = names;
        elf->names_size = strings->sh_size;
    }
}

bool elf_file_open(struct elf_file *elf, int descriptor) {
    *elf = (struct elf_file){.stripped = true};
    struct stat status;
    if (!descriptor_status(descriptor, &status) || !S_ISREG(status.st_mode))
        return false;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return false;
    elf->bytes = bytes;
    elf->size = (size_t)status.st_size;
    elf->modified = (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;

    const Elf64_Ehdr *header = part(elf, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64) {
        elf_file_close(elf);
        return false;
    }
    const Elf64_Phdr *segments = table_at(elf, header->e_phoff, header->e_phnum * sizeof *segments);
    for (unsigned i = 0; segments && i < header->e_phnum; i++) {
        const char *notes = part(elf, segments[i].p_offset, segments[i].p_filesz);
        if (segments[i].p_type == PT_NOTE && notes)
            elf_find_build_id(notes, segments[i].p_filesz, segments[i].p_align, elf->build_id);
    }
    find_symbols(elf, header);
    return true;
}

void elf_file_close(struct elf_file *elf) {
    if (elf->bytes)
        munmap((void *)elf->bytes, elf->size);
    *elf = (struct elf_file){.stripped = true};
}

const char *elf_function_name(const struct elf_file *elf, const Elf64_Sym *symbol) {
    bool defined = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
    return defined && symbol->st_name < elf->names_size ? elf->names + symbol->st_name : NULL;
}

uint64_t elf_code_address(const struct elf_file *elf, uint64_t offset, uint64_t size) {
    const Elf64_Ehdr *header = part(elf, 0, sizeof *header);
    const Elf64_Phdr *segments =
        header ? table_at(elf, header->e_phoff, header->e_phnum * sizeof *segments) : NULL;
    for (unsigned i = 0; segments && i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < offset + size && offset < segment->p_offset + segment->p_filesz)
            return segment->p_vaddr - segment->p_offset + offset;
    }
    return offset;
}
