// Functions, files and lines from DWARF, with inlined calls unfolded.
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "report/model/fortran.h"

#ifdef HAVE_LIBIBERTY
#include <libiberty/demangle.h>
#endif

#define DEBUG_FOLDER "/usr/lib/debug"

struct lookup {
    struct arena *arena;
    const struct module *module;
    struct address *address;
    const char *folder; // where the unit was compiled
};

static char *demangle(const char *name) {
#ifdef HAVE_LIBIBERTY
    return name ? cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP) : NULL;
#else
    (void)name;
    return NULL;
#endif
}

// Drops the "." and ".." that builds in other folders leave in a path.
static char *tidy_path(char *path) {
    char *out = path;
    for (const char *in = path; *in;) {
        size_t length = 1 + strcspn(in + 1, "/");
        char *previous = out > path ? memrchr(path, '/', (size_t)(out - path)) : NULL;
        if (*path == '/' && length == 3 && starts_with(in, "/..") && previous) {
            out = previous;
        } else if (length != 2 || !starts_with(in, "/.")) {
            memmove(out, in, length);
            out += length;
        }
        in += length;
    }
    *out = '\0';
    return path;
}

static void add_place(const struct lookup *lookup, const char *function, const char *file,
                      int line) {
    struct text path = {.arena = lookup->arena};
    if (file && *file != '/' && lookup->folder && *lookup->folder == '/')
        text_format(&path, "%s/", lookup->folder);
    text_add(&path, file ?: "");
    char *readable = demangle(function);
    address_add_place(lookup->arena, lookup->module, lookup->address, readable ?: function,
                      path.bytes ? tidy_path(path.bytes) : NULL, (uint32_t)line);
    free(readable);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
    return value;
}

#define MAX_ORIGINS 8

static bool is_fortran(Dwarf_Die *die) {
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
    return language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

// For a procedure whose symbol does not tell its module: one that is private, contained or bind(C).
// NULL if it is in none.
static const char *name_in_module(struct arena *arena, Dwarf_Die function) {
    // An inlined or cloned procedure lies elsewhere than its original.
    Dwarf_Attribute origin;
    for (int i = 0; i < MAX_ORIGINS && dwarf_attr(&function, DW_AT_abstract_origin, &origin); i++)
        dwarf_formref_die(&origin, &function);
    Dwarf_Die *scopes = NULL;
    int count = is_fortran(&function) ? dwarf_getscopes_die(&function, &scopes) : 0;
    struct text name = {.arena = arena};
    while (count-- > 0) {
        int tag = dwarf_tag(&scopes[count]);
        const char *part = dwarf_diename(&scopes[count]);
        // Dots join a submodule to its module, and mark the body of an OpenMP construct.
        if (part && tag == DW_TAG_module) {
            for (const char *c = part; *c; c++)
                text_add_bytes(&name, *c == '.' ? "::" : c, *c == '.' ? 2 : 1);
        } else if (part && tag == DW_TAG_subprogram && name.length && !strchr(part, '.')) {
            text_format(&name, "::%s", part);
        }
    }
    free(scopes);
    return name.bytes;
}

// A mangled name says more than the plain one. Any other symbol merely adds decoration.
static const char *function_name(struct arena *arena, Dwarf_Die *function, const char *symbol) {
    const char *linkage = text_attribute(function, DW_AT_linkage_name) ?: symbol;
    if (linkage && (starts_with(linkage, "_Z") || fortran_demangle(arena, linkage) != linkage))
        return linkage;
    return name_in_module(arena, *function) ?: text_attribute(function, DW_AT_name) ?: linkage;
}

// Clang writes no index of addresses, and then every unit has to be asked.
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

#define MAX_SCOPES 256

// Collects the functions that hold the address, outermost first. dwarf_getscopes() misses those
// that lie inside a module or a function that does not hold it, as Fortran's and OpenMP's do.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the source is nested
static int find_functions(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *functions, int count) {
    Dwarf_Die child;
    for (int done = dwarf_child(parent, &child); !done && count < MAX_SCOPES;
         done = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dwarf_haspc(&child, address) > 0) {
            functions[count] = child;
            return find_functions(&child, address, functions, count + 1);
        }
        bool may_hold_code =
            tag == DW_TAG_lexical_block ||
            (!count && (is_function || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                        tag == DW_TAG_structure_type || tag == DW_TAG_class_type));
        int found = may_hold_code ? find_functions(&child, address, functions, count) : count;
        if (found > count)
            return found;
    }
    return count;
}

static void resolve_address(struct lookup *lookup, Dwfl_Module *module) {
    // The instruction before a return address is the call.
    Dwarf_Addr address = lookup->address->offset - 1;
    Dwarf_Addr bias;
    const char *symbol = dwfl_module_addrname(module, address);
    Dwarf_Die *unit = find_unit(module, address, &bias);
    if (!unit) {
        if (symbol)
            add_place(lookup, symbol, NULL, 0);
        return;
    }
    lookup->folder = text_attribute(unit, DW_AT_comp_dir);
    Dwarf_Line *row = dwarf_getsrc_die(unit, address - bias);
    const char *file = dwarf_linesrc(row, NULL, NULL);
    int line = 0;
    dwarf_lineno(row, &line);
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(unit, &files, NULL);

    Dwarf_Die functions[MAX_SCOPES];
    int count = find_functions(unit, address - bias, functions, 0);
    if (!count)
        add_place(lookup, symbol, file, line);
    for (int i = count - 1; i >= 0; i--) {
        add_place(lookup, function_name(lookup->arena, &functions[i], i ? NULL : symbol), file,
                  line);
        file = dwarf_filesrc(files, number_attribute(&functions[i], DW_AT_call_file), NULL, NULL);
        line = (int)number_attribute(&functions[i], DW_AT_call_line);
    }
}

static bool may_have_debug_file(Dwfl_Module *module, const char *path, const char *link) {
    const unsigned char *id;
    char name[2 * PATH_MAX] = DEBUG_FOLDER "/.build-id/";
    int length = dwfl_module_build_id(module, &id, &(GElf_Addr){0});
    for (int i = 0; i < length && i < BUILD_ID_SIZE; i++)
        snprintf(name + strlen(name), sizeof "00/", i ? "%02x" : "%02x/", id[i]);
    memcpy(name + strlen(name), ".debug", sizeof ".debug");
    bool is_there = access(name, R_OK) == 0;
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    for (size_t i = 0; !is_there && i < sizeof places / sizeof *places; i++) {
        snprintf(name, sizeof name, "%s%.*s%s%s%s", places[i][0], (int)(base_name(path) - path),
                 path, places[i][1], link ?: base_name(path), link ? "" : ".debug");
        is_there = access(name, R_OK) == 0;
        if (!is_there && !link && i > 0) {
            *strrchr(name, '.') = '\0';
            is_there = access(name, R_OK) == 0;
        }
    }
    return is_there;
}

// Where libdw finds no file it loads a whole web client. And the C library's lines, which take long
// to unpack, would only say how main() was called.
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word checksum, char **found) {
    bool is_shared_part = link && !checksum; // that dwz has split off
    if (!is_shared_part && (!path || starts_with(base_name(path), "libc.so.") ||
                            !may_have_debug_file(module, path, link)))
        return -1;
    return dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum, found);
}

// libdw reads all of a module's symbols for each address. Beyond this many, that takes 20 ms.
#define MOST_SYMBOLS_READ 2000000

static void resolve_in_one_pass(struct arena *arena, struct module *module) {
    resolve_from_symbols(arena, &(struct list){(void *[]){module}, 1, 1});
    LIST_FOR_EACH(struct address, address, module->addresses) {
        LIST_FOR_EACH(struct place, place, address->places) {
            char *readable = demangle(place->function);
            place->function = readable ? arena_copy_text(arena, readable) : place->function;
            free(readable);
        }
    }
}

static void resolve_module(struct arena *arena, struct module *module) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    struct elf_file unchanged;
    if (module->needs_no_lines) {
        resolve_in_one_pass(arena, module);
        return;
    }
    if (!module_open(module, &unchanged))
        return;
    bool is_large = unchanged.symbol_count * module->addresses.count > MOST_SYMBOLS_READ;
    elf_file_close(&unchanged);
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *loaded =
        session ? dwfl_report_elf(session, module->path, module->path, -1, 0, true) : NULL;
    bool is_ready = loaded && dwfl_report_end(session, NULL, NULL) == 0;
    if (is_ready && is_large && !dwfl_module_getdwarf(loaded, &(Dwarf_Addr){0})) {
        resolve_in_one_pass(arena, module);
    } else if (is_ready) {
        LIST_FOR_EACH(struct address, address, module->addresses) {
            resolve_address(&(struct lookup){arena, module, address, NULL}, loaded);
        }
    }
    dwfl_end(session);
}

const char *resolve_addresses(struct arena *arena, struct list *modules) {
    // libdw would otherwise download debugging information while the user waits.
    unsetenv("DEBUGINFOD_URLS");
    LIST_FOR_EACH(struct module, module, *modules) {
        resolve_module(arena, module);
    }
    return NULL;
}
