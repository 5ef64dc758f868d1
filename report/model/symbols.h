// Turning return addresses into functions, files and lines.
#pragma once

#include "base/elf_file.h"
#include "report/model/profile.h"

// The subcommand by which the library asks the command.
#define RESOLVE_SUBCOMMAND "resolve-addresses"

struct address {
    uint64_t offset;
    struct list places; // of struct place, inlined functions first; empty if nothing is known
};

struct module {
    const char *path;
    const char *build_id;
    uint64_t modified;
    struct list addresses; // in rising order
    bool needs_no_lines;
};

// Fills in the places of each module's addresses. Returns NULL, or what it lacked to find lines.
typedef const char *resolver(struct arena *arena, struct list *modules);

// Opens the module's file, if that is still the one that ran.
bool module_open(const struct module *module, struct elf_file *elf);

void address_add_place(struct arena *arena, const struct module *module, struct address *address,
                       const char *function, const char *file, uint32_t line);

// Gives each address that has no place yet its function, from the ELF symbols.
void resolve_from_symbols(struct arena *arena, struct list *modules);

// The question and the answer that pass between library and command, as zero-ended fields.
void question_write(struct text *text, const struct list *modules);
void question_read(struct arena *arena, const struct text *text, struct list *modules);
void answer_write(struct text *text, const struct list *modules);
void answer_read(struct arena *arena, const struct text *text, struct list *modules);
