#include "interpose/process/reach.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interpose/backend/claims.h"
#include "interpose/backends/blas/libraries.h"
#include "interpose/process/hooks/hooks.h"

// Anything larger has room for a runtime or a loader of its own, and is slow to start anyway.
#define LARGEST_TOOL (1 << 20)
#define MOST_SECTIONS 48

static enum reach reach_of_import(const char *name) {
    // A quiet process opens a run for the workers that sem_open() announces.
    if (starts_with(name, "flopspy_") || strcmp(name, "sem_open") == 0 ||
        entry_point_find(loader_hooks, name) || entry_point_find(memory_lock_hooks, name))
        return REACHES_MATH;
    return entry_point_find(spawn_hooks, name) || entry_point_find(seccomp_hooks, name)
               ? REACHES_PROGRAMS
               : REACHES_NOTHING;
}

// Reads the file only if its header is that of the running program.
static enum {
    NOT_ITS_FILE,
    STRIPPED,
    HAS_SYMBOLS
} read_sections(const struct object *program, const char *path) {
    const void *own_header = (const void *)program->start;
    Elf64_Ehdr header;
    Elf64_Shdr sections[MOST_SECTIONS];
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        !(object_protection(program, own_header) & PROT_READ) ||
        memcmp(&header, own_header, sizeof header) != 0 || header.e_shnum > MOST_SECTIONS)
        return NOT_ITS_FILE;
    ssize_t size = (ssize_t)(header.e_shnum * sizeof *sections);
    if (pread(file, sections, (size_t)size, (off_t)header.e_shoff) != size)
        return NOT_ITS_FILE;
    for (int i = 0; i < header.e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB)
            return HAS_SYMBOLS;
    return STRIPPED;
}

// Routines that are linked into a program show in its file's symbols, or else in its constants.
static bool may_hold_routines(const struct object *program) {
    // The name that it was started by is far quicker to open, but may be a script's.
    int found = read_sections(program, (const char *)getauxval(AT_EXECFN))
                    ?: read_sections(program, "/proc/self/exe");
    return found != STRIPPED || blas_has_left_error_names(program);
}

// By its relocations, since a program that exports nothing has no count of its symbols.
static enum reach reach_of_program(const struct object *program) {
    if (program->end - program->start > LARGEST_TOOL || !program->symbols)
        return REACHES_MATH;
    for (size_t i = 0; i < program->symbol_count; i++)
        if (is_defined_function(&program->symbols[i]))
            return REACHES_MATH;
    enum reach reach = REACHES_NOTHING;
    FOR_EACH_RELOCATION(relocation, program) {
        const Elf64_Sym *symbol = &program->symbols[ELF64_R_SYM(relocation->r_info)];
        enum reach imported = reach_of_import(object_symbol_name(program, symbol));
        reach = imported > reach ? imported : reach;
    }
    return reach;
}

static bool is_always_there(const struct dl_phdr_info *info) {
    static const char names[][16] = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(base_name(info->dlpi_name), names[i]) == 0)
            return true;
    return info->dlpi_addr == (uintptr_t)__ehdr_start || info->dlpi_addr == getauxval(AT_BASE) ||
           info->dlpi_addr == getauxval(AT_SYSINFO_EHDR);
}

// The program comes first.
static int find_library(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct object *program = data;
    if (program->segments)
        return !is_always_there(info);
    object_read(program, info);
    return 0;
}

enum reach process_reach(void) {
    struct object program = {0};
    enum reach reach =
        dl_iterate_phdr(find_library, &program) ? REACHES_MATH : reach_of_program(&program);
    return reach == REACHES_MATH || may_hold_routines(&program) ? REACHES_MATH : reach;
}
