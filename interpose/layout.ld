/* Every process loads the library, and most of what that costs is page faults. This adds to the
   linker's own script so that a process with nothing to count touches few pages. Without it the
   library works the same, and starts more slowly. */

/* The code and constants that decide whether there is anything to count share the first pages.
   The rest follows in the same section, since Valgrind knows whose code it is only in .text. */
SECTIONS
{
  .plt.got : { *(.plt.got) }
  .plt.sec : { *(.plt.sec) }
  .init : { KEEP (*(SORT_NONE(.init))) }
  .fini : { KEEP (*(SORT_NONE(.fini))) }
  .text : {
    *crtbegin*.o(.text .text.*)
    *process_start.c.o(.text .text.* .rodata .rodata.*)
    *process_reach.c.o(.text .text.* .rodata .rodata.*)
    *process_pointers.c.o(.text .text.*)
    *join_wake.c.o(.text .text.* .rodata .rodata.*)
    *bind_object.c.o(.text .text.* .rodata .rodata.*)
    *backend_claims.c.o(.text .text.*)
    *blas_libraries.c.o(.text .text.* .rodata .rodata.*)
    *hooks_loader.c.o(.rodata .rodata.*)
    *hooks_memory_lock.c.o(.rodata .rodata.*)
    *hooks_seccomp.c.o(.rodata .rodata.*)
    *hooks_spawn.c.o(.rodata .rodata.*)
    *settings_*.c.o(.text .text.* .rodata .rodata.*)
    *base_system.c.o(.text .text.*)
    *base_elf_file.c.o(.text .text.* .rodata .rodata.*)
    *(.text.unlikely .text.unlikely.*)
    *(.text .text.*)
  }
}
INSERT AFTER .plt;

/* The loader does not see these relocations. interpose/process/pointers.c applies them. */
SECTIONS
{
  .late_pointers : {
    KEEP (*(.rodata.late_pointers))
    . = ALIGN(8);
    HIDDEN(late_pointers = .);
    *(.rela.data .rela.data.rel .rela.data.rel.local .rela.data.rel.ro .rela.data.rel.ro.local)
    HIDDEN(late_pointers_end = .);
  }
}
INSERT AFTER .rodata;

/* The tables that they fill in are kept out of what the loader makes read-only. */
SECTIONS
{
  .late_tables : {
    HIDDEN(late_tables = .);
    *(.data.rel.ro .data.rel.ro.local)
    HIDDEN(late_tables_end = .);
  }
}
INSERT BEFORE .data;

/* On the page that the loader clears the end of. */
SECTIONS
{
  .bss.start : { *crtbegin*.o(.bss) *process_start.c.o(.bss) }
}
INSERT BEFORE .bss;
