// Go's runtime makes its system calls itself, so no hook sees a Go program end or start another.
#include "interpose/process/hooks/hooks.h"
#include "interpose/state/console.h"

static bool ends_unseen;
static const char *starts_unseen; // the path of the object that can

// The note of its build id: a name of four bytes, the size of the rest, type 4, and the name.
static bool is_go(const struct object *object) {
    static const char type_and_name[] = "\4\0\0\0Go\0";
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *notes = &object->segments[i];
        const char *start = (const char *)(object->base + notes->p_vaddr);
        if (notes->p_type == PT_NOTE && object_protection(object, start) &&
            object_protection(object, start + notes->p_memsz - 1) &&
            memmem(start, notes->p_memsz, type_and_name, sizeof type_and_name))
            return true;
    }
    return false;
}

// Go's linker leaves out what is never called, and keeps the names of the rest even when it strips.
static bool has_function(const struct elf_file *file, const char *name) {
    return !file->bytes || memmem(file->bytes, file->size, name, strlen(name) + 1);
}

void go_inspect(const struct object *object, const struct elf_file *file) {
    if (is_go(object)) {
        ends_unseen |= object->is_executable;
        if (has_function(file, "syscall.forkExec") || has_function(file, "syscall.Exec"))
            starts_unseen = object->path;
    }
    // In the quiet mode, the run opens only with a later object.
    if (!run.chain.depth)
        return;
    if (ends_unseen && run_is_own_to_report())
        console_say("a Go program ends without telling the C library, so there will be no report "
                    "unless a budget stops it. To get one, start it with: flopspy run -- PROGRAM");
    if (starts_unseen)
        run_warn("unseen_program",
                 "%s is written in Go, and can start programs out of sight. One that it starts "
                 "without LD_PRELOAD is neither counted nor held to a budget, so pass that on.",
                 starts_unseen);
    ends_unseen = false;
    starts_unseen = NULL;
}
