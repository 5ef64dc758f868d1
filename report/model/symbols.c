#include "report/model/symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include "report/model/fortran.h"

// Begins both messages, so that a command of another version is neither asked nor believed.
#define PROTOCOL 1

bool module_open(const struct module *module, struct elf_file *elf) {
    int file = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool opened = elf_file_open(elf, file);
    close(file);
    if (opened && strcmp(elf->build_id, module->build_id) == 0 &&
        (*module->build_id || elf->modified == module->modified))
        return true;
    elf_file_close(elf);
    return false;
}

void address_add_place(struct arena *arena, const struct module *module, struct address *address,
                       const char *function, const char *file, uint32_t line) {
    struct place place = {.module = module->path, .offset = address->offset};
    place.function = function && *function ? arena_copy_text(arena, function) : NULL;
    place.file = file && *file ? arena_copy_text(arena, file) : NULL;
    place.line = place.file ? line : 0;
    place.function = fortran_demangle_in(arena, place.function, place.file);
    list_push_copy(arena, &address->places, &place, sizeof place);
}

// A return address lies after its function's start, and may be its very end.
static size_t first_address_after(const struct list *addresses, uint64_t offset) {
    size_t low = 0;
    for (size_t high = addresses->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (((struct address *)addresses->items[middle])->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void resolve_from_symbols(struct arena *arena, struct list *modules) {
    LIST_FOR_EACH(struct module, module, *modules) {
        bool unresolved = false;
        LIST_FOR_EACH(struct address, address, module->addresses) {
            unresolved |= !address->places.count;
        }
        struct elf_file elf;
        if (!unresolved || !module_open(module, &elf))
            continue;
        for (const Elf64_Sym *symbol = elf.symbols; symbol < elf.symbols + elf.symbol_count;
             symbol++) {
            const char *name = elf_function_name(&elf, symbol);
            for (size_t i = first_address_after(&module->addresses, symbol->st_value);
                 name && i < module->addresses.count; i++) {
                struct address *address = module->addresses.items[i];
                if (address->offset > symbol->st_value + symbol->st_size)
                    break;
                if (!address->places.count)
                    address_add_place(arena, module, address, name, NULL, 0);
            }
        }
        elf_file_close(&elf);
    }
}

static void put_text(struct text *text, const char *field) {
    text_add_bytes(text, field ?: "", field ? strlen(field) + 1 : 1);
}

static void put_number(struct text *text, uint64_t number) {
    put_text(text, as_integer(number).text);
}

struct fields {
    const char *next;
    const char *end;
};

static struct fields fields_of(const struct text *text) {
    return (struct fields){text_string(text), text_string(text) + text->length};
}

static const char *take_text(struct fields *fields) {
    if (fields->next >= fields->end)
        return "";
    const char *field = fields->next;
    fields->next += strlen(field) + 1;
    return field;
}

static uint64_t take_number(struct fields *fields) {
    uint64_t number = 0;
    for (const char *digit = take_text(fields); *digit; digit++)
        number = number * 10 + (uint64_t)(*digit - '0');
    return number;
}

void question_write(struct text *text, const struct list *modules) {
    put_number(text, PROTOCOL);
    LIST_FOR_EACH(struct module, module, *modules) {
        put_text(text, module->path);
        put_text(text, module->build_id);
        put_number(text, module->modified);
        put_number(text, module->addresses.count);
        LIST_FOR_EACH(struct address, address, module->addresses) {
            put_number(text, address->offset);
        }
    }
}

void question_read(struct arena *arena, const struct text *text, struct list *modules) {
    struct fields fields = fields_of(text);
    if (take_number(&fields) != PROTOCOL)
        return;
    struct module *module;
    while (fields.next < fields.end && (module = arena_allocate(arena, sizeof *module))) {
        module->path = take_text(&fields);
        module->build_id = take_text(&fields);
        module->modified = take_number(&fields);
        for (uint64_t left = take_number(&fields); left && fields.next < fields.end; left--) {
            struct address *address = arena_allocate(arena, sizeof *address);
            if (!address || !list_push(arena, &module->addresses, address))
                return;
            address->offset = take_number(&fields);
        }
        list_push(arena, modules, module);
    }
}

void answer_write(struct text *text, const struct list *modules) {
    put_number(text, PROTOCOL);
    LIST_FOR_EACH(struct module, module, *modules) {
        LIST_FOR_EACH(struct address, address, module->addresses) {
            put_number(text, address->places.count);
            LIST_FOR_EACH(struct place, place, address->places) {
                put_text(text, place->function);
                put_text(text, place->file);
                put_number(text, place->line);
            }
        }
    }
}

void answer_read(struct arena *arena, const struct text *text, struct list *modules) {
    struct fields fields = fields_of(text);
    if (take_number(&fields) != PROTOCOL)
        return;
    LIST_FOR_EACH(struct module, module, *modules) {
        LIST_FOR_EACH(struct address, address, module->addresses) {
            for (uint64_t left = take_number(&fields); left && fields.next < fields.end; left--) {
                const char *function = take_text(&fields);
                const char *file = take_text(&fields);
                address_add_place(arena, module, address, function, file,
                                  (uint32_t)take_number(&fields));
            }
        }
    }
}
