#include "interpose/process/pointers.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/elf_file.h"
#include "base/system.h"

// These are NULL in a library that was linked without layout.ld.
#define FROM_LINKER extern __attribute__((weak, visibility("hidden")))
FROM_LINKER const Elf64_Rela late_pointers[], late_pointers_end[];
FROM_LINKER char late_tables[], late_tables_end[];

// A section takes the type of its first part. One that is typed as relocations is the loader's.
__attribute__((used, section(".rodata.late_pointers"))) static const char first_part;

void pointers_fill_in(void) {
    uintptr_t page = getauxval(AT_PAGESZ);
    uintptr_t start = ((uintptr_t)late_tables + page - 1) & -page;
    uintptr_t end = (uintptr_t)late_tables_end & -page;
    // One call costs less than a fault for each page.
    if (start < end)
        madvise((void *)start, end - start, POPULATE_WRITE);
    for (const Elf64_Rela *each = late_pointers; each != late_pointers_end; each++)
        *(char **)(__ehdr_start + each->r_offset) = __ehdr_start + each->r_addend;
    if (start < end)
        mprotect((void *)start, end - start, PROT_READ);
}
