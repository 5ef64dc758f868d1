#include "report/model/describe.h"

#include <inttypes.h>

#include "base/system.h"

#define LONGEST_FUNCTION_SHOWN 60

static void add_letter(struct text *text, int64_t code) {
    text_format(text, "%c", code > ' ' && code < 0x7f ? (int)code : '?');
}

void shape_describe(struct text *text, const char *description, const int64_t *sizes, int count) {
    size_t word = text->length;
    for (const char *c = description; *c; c++) {
        if (*c != '%' || !c[1] || count == 0) {
            word = *c == ' ' ? text->length : word;
            text_add_bytes(text, c, 1);
            continue;
        }
        int64_t size = *sizes++;
        count--;
        if (*++c == 'c') {
            add_letter(text, size);
        } else if ((*c == 'o' || *c == 't') && size == 0) {
            text->length = word;
            text_add(text, "");
        } else if (*c == 't') {
            for (uint16_t letters = (uint16_t)size; letters; letters >>= 8)
                add_letter(text, letters & 0xff);
        } else {
            text_format(text, "%" PRId64, size);
        }
    }
}

// C++ names run to hundreds of characters, so template and function arguments are left out.
void function_describe(struct text *text, const char *function) {
    struct text brief = {.arena = text->arena};
    int depth = 0;
    for (const char *c = function; *c && brief.length < LONGEST_FUNCTION_SHOWN; c++) {
        size_t symbol = starts_with(c, "operator()") ? 10
                        : starts_with(c, "operator") ? 8 + strspn(c + 8, "<>-=")
                                                     : 0;
        // A compiler's copy of a function is still that function.
        if (starts_with(c, " [clone") || starts_with(c, ".isra") || starts_with(c, ".constprop") ||
            starts_with(c, ".part") || strcmp(c, " const") == 0)
            break;
        if (starts_with(c, "(anonymous namespace)::")) {
            c += strlen("(anonymous namespace):");
        } else if (symbol) {
            text_add_bytes(&brief, c, depth ? 0 : symbol);
            c += symbol - 1;
        } else if (*c == '<' || *c == '(') {
            depth++;
        } else if (depth && (*c == '>' || *c == ')')) {
            depth--;
        } else if (!depth) {
            size_t length = (size_t)utf8_length(c) ?: 1;
            text_add_bytes(&brief, c, length);
            c += length - 1;
        }
    }
    text_add_printable(text, brief.length ? brief.bytes : function);
}

void place_describe(struct text *text, const struct place *place) {
    if (place->file) {
        text_add_printable(text, base_name(place->file));
        if (place->line)
            text_format(text, ":%" PRIu32, place->line);
        text_add(text, place->function ? " " : "");
    }
    if (place->function)
        function_describe(text, place->function);
    if (place->file)
        return;
    text_add(text, place->function ? " (" : "");
    if (place->module) {
        text_add_printable(text, base_name(place->module));
        text_format(text, "+0x%" PRIx64, place->offset);
    } else if (place->offset) {
        text_format(text, "generated code at 0x%" PRIx64, place->offset);
    } else {
        text_add(text, "unknown place");
    }
    text_add(text, place->function ? ")" : "");
}

void region_describe(struct text *text, const struct profile_region *region) {
    for (size_t depth = 0; depth <= region->depth; depth++) {
        const struct profile_region *outer = region;
        while (outer->depth > depth)
            outer = outer->parent;
        text_add_between(text, depth ? "/" : "", outer->name, "");
    }
}

void process_describe_briefly(struct text *text, const struct profile_process *process) {
    if (process->rank)
        text_add_between(text, "rank ", process->rank, ", ");
    if (process->pid)
        text_format(text, "%" PRIu32, process->pid);
    else
        text_add(text, "other processes");
    text_add_between(text, process->host ? " on " : "", process->host ?: "", "");
    text_add_between(text, process->command ? ": " : "", process->command ?: "", "");
}

void library_describe(struct text *text, const struct profile_library *library) {
    text_add_printable(text, library->name ?: "BLAS");
    text_add_between(text, ": ", library->path ?: "unknown", "");
}

const char *main_shape(const struct profile_site *site) {
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (shape->text)
            return shape->text;
    }
    return NULL;
}

void shapes_describe(struct text *text, const struct profile_site *site) {
    size_t named = 0;
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        named += shape->text != NULL;
    }
    text_add_printable(text, named && *main_shape(site) ? main_shape(site) : "-");
    if (named && named < site->shapes.count)
        text_add(text, " (+many shapes)");
    else if (named > 1)
        text_format(text, " (+%zu shape%s)", named - 1, named == 2 ? "" : "s");
}

const char *accuracy_mark(enum accuracy accuracy) {
    static const char *const marks[] = {"", "~", ">"};
    return marks[accuracy];
}
