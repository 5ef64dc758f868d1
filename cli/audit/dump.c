#include "cli/audit/dump.h"

#include <stdlib.h>

#include "base/system.h"

#define UNKNOWN "???"

struct parser {
    struct arena *arena;
    struct list *all;
    struct map contexts;
    struct map objects;
    struct map files;
    const char *object;
    const char *file;
    struct context *context;
    struct context *callee;
    bool is_after_call;
};

// A thing is "(12) its name" the first time, and then "(12)". Leaves `text` at the name.
static void *find(struct parser *parser, struct map *map, char **text, size_t size, bool *is_new) {
    unsigned long number = strtoul(*text + 1, text, 10);
    *text += **text == ')';
    *text += **text == ' ';
    return map_get(parser->arena, map, &number, sizeof number, size, is_new);
}

static const char *read_path(struct parser *parser, struct map *map, char *text) {
    const char **path = find(parser, map, &text, sizeof *path, &(bool){0});
    if (path && *text && strcmp(text, UNKNOWN) != 0)
        *path = arena_copy_text(parser->arena, text);
    return path ? *path : NULL;
}

// In place of a name there may be a chain, such as "(7)'(5)'(3)".
static struct context *read_context(struct parser *parser, char *text) {
    bool is_new;
    struct context *context = find(parser, &parser->contexts, &text, sizeof *context, &is_new);
    if (!context || !is_new)
        return context;
    list_push(parser->arena, parser->all, context);
    context->name = "";
    if (text[0] != '(' || text[1] < '0' || text[1] > '9') {
        context->name = arena_copy_text(parser->arena, text) ?: "";
        list_push(parser->arena, &context->chain, context);
        return context;
    }
    while ((text = strchr(text, '('))) {
        struct context *link = find(parser, &parser->contexts, &text, sizeof *link, &is_new);
        if (link && link->name)
            list_push(parser->arena, &context->chain, link);
    }
    if (context->chain.count)
        context->name = ((struct context *)context->chain.items[0])->name;
    return context;
}

static void add_call(struct parser *parser, uint64_t instructions) {
    struct call call = {parser->context, parser->callee, instructions};
    struct call *kept = list_push_copy(parser->arena, &call.from->calls, &call, sizeof call);
    if (kept)
        list_push(parser->arena, &call.to->callers, kept);
}

static void read_cost(struct parser *parser, char *line, instruction_reader *read, void *reader) {
    struct context *context = parser->context;
    uint64_t address = strtoull(line, &line, 16);
    uint64_t cost = strtoull(line, NULL, 10);
    struct context *function = context->chain.items[0];
    context->object = function->object = parser->object;
    context->has_lines = parser->file != NULL;
    if (parser->is_after_call && parser->callee) {
        add_call(parser, cost);
    } else if (!parser->is_after_call) {
        context->instructions++;
        read(reader, context, address, cost);
    }
    parser->is_after_call = false;
}

static void read_setting(struct parser *parser, const char *key, char *value) {
    if (!strcmp(key, "fn"))
        parser->context = read_context(parser, value);
    else if (!strcmp(key, "cfn"))
        parser->callee = read_context(parser, value);
    else if (!strcmp(key, "ob"))
        parser->object = read_path(parser, &parser->objects, value);
    else if (!strcmp(key, "cob"))
        read_path(parser, &parser->objects, value);
    else if (!strcmp(key, "fl"))
        parser->file = read_path(parser, &parser->files, value);
    else if (!strcmp(key, "fi") || !strcmp(key, "fe") || !strcmp(key, "cfi") || !strcmp(key, "cfl"))
        read_path(parser, &parser->files, value);
}

bool dump_read(struct arena *arena, FILE *file, struct list *contexts, instruction_reader *read,
               void *reader) {
    struct parser parser = {.arena = arena, .all = contexts};
    bool is_whole = false;
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getline(&line, &room, file)) > 0 && line[length - 1] == '\n';) {
        line[length - 1] = '\0';
        char *equals = *line == '0' ? NULL : strstr(line, "=(");
        if (*line == '0' && parser.context && parser.context->chain.count) {
            read_cost(&parser, line, read, reader);
        } else if (equals) {
            *equals = '\0';
            read_setting(&parser, line, equals + 1);
        } else {
            parser.is_after_call |= starts_with(line, "calls=");
            is_whole |= starts_with(line, "totals:");
        }
    }
    free(line);
    return is_whole && !arena->exhausted;
}
