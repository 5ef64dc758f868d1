#include "interpose/backends/jax/hlo.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"

// To the first of `ends` that is in no brackets.
static const char *skip_to(const char *text, const char *ends) {
    for (int depth = 0; *text && (depth || !strchr(ends, *text)); text++)
        depth += (*text == '(' || *text == '[' || *text == '{') -
                 (*text == ')' || *text == ']' || *text == '}');
    return text;
}

static size_t name_length(const char *name) {
    return strcspn(name, " ,)}(");
}

static void **named(struct module *module, const struct map *map, const char *name) {
    static void *none;
    name += *name == '%';
    return map_get(module->arena, (struct map *)map, name, name_length(name), sizeof(void *),
                   &(bool){false})
               ?: (none = NULL, &none);
}

static struct computation *add_computation(struct module *module, const char *line) {
    bool is_entry = starts_with(line, "ENTRY ");
    line += is_entry ? strlen("ENTRY ") : 0;
    struct computation *computation =
        list_push_copy(module->arena, &module->computations, &(struct computation){module, line},
                       sizeof *computation);
    *named(module, &module->by_name, line) = computation;
    module->entry = is_entry ? computation : module->entry;
    return computation;
}

static void add_instruction(struct computation *computation, const char *line) {
    line += strspn(line, " ");
    bool is_root = starts_with(line, "ROOT ");
    line += is_root ? strlen("ROOT ") : 0;
    if (!starts_with(line + name_length(line), " = "))
        return;
    struct instruction read = {computation, line + name_length(line) + strlen(" = ")};
    read.opcode = skip_to(read.shape, " ");
    read.opcode += *read.opcode == ' ';
    read.operands = strchrnul(read.opcode, '(');
    read.operands += *read.operands == '(';
    read.attributes = skip_to(read.operands, ")");
    struct module *module = computation->module;
    struct instruction *instruction =
        list_push_copy(module->arena, &computation->instructions, &read, sizeof read);
    *named(module, &computation->by_name, line) = instruction;
    computation->root = is_root ? instruction : computation->root;
}

bool module_read(struct module *module, struct arena *arena, char *text) {
    *module = (struct module){.arena = arena, .header = text};
    struct computation *computation = NULL;
    for (char *line = text, *end; *line; line = end + 1) {
        end = strchr(line, '\n');
        if (!end)
            break;
        *end = '\0';
        if (computation && *line == ' ')
            add_instruction(computation, line);
        else if (line > text && end > line && end[-1] == '{')
            computation = add_computation(module, line);
        else if (*line == '}')
            computation = NULL;
    }
    return starts_with(text, "HloModule ") && module->entry && module->entry->root &&
           !arena->exhausted;
}

bool has_opcode(const struct instruction *instruction, const char *opcode) {
    return instruction && starts_with(instruction->opcode, opcode) &&
           instruction->opcode[strlen(opcode)] == '(';
}

// Newer versions write %tuple#2 in the place of a get-tuple-element, which is made up here.
static const struct instruction *instruction_named(const struct computation *computation,
                                                   const char *name) {
    struct arena *arena = computation->module->arena;
    const char *mark = memrchr(name, '#', name_length(name));
    if (!mark)
        return *named(computation->module, &computation->by_name, name);
    struct text operands = {.arena = arena}, attributes = {.arena = arena};
    text_add_bytes(&operands, name, (size_t)(mark - name));
    text_format(&attributes, " index=%" PRId64, number_in(mark + 1, -1));
    const struct instruction *tuple =
        *named(computation->module, &computation->by_name, text_string(&operands));
    struct instruction *element =
        tuple && *tuple->shape == '(' ? arena_allocate(arena, sizeof *element) : NULL;
    if (!element)
        return NULL;
    const char *shape = tuple->shape;
    for (int64_t i = number_in(mark + 1, 0); i > 0 && *shape; i--)
        shape = skip_to(shape + 1, ",)");
    if (*shape != '(' && *shape != ',')
        return NULL;
    shape += 1 + strspn(shape + 1, " ");
    shape = starts_with(shape, "/*") && strstr(shape, "*/") ? strstr(shape, "*/") + 2 : shape;
    *element = (struct instruction){computation, shape, "get-tuple-element(",
                                    text_string(&operands), text_string(&attributes)};
    return element;
}

// An operand may have its shape, or a comment with its number, before its name.
const struct instruction *operand_of(const struct instruction *instruction, int64_t number) {
    if (!instruction)
        return NULL;
    const char *start = instruction->operands, *end = skip_to(start, ",)");
    for (; number > 0 && *end == ','; number--)
        end = skip_to(start = end + 1, ",)");
    const char *name = end;
    while (name > start && name[-1] != ' ' && name[-1] != '/')
        name--;
    return number || name == end ? NULL : instruction_named(instruction->computation, name);
}

const struct computation *computation_at(const struct module *module, const char *name) {
    return name ? *named((struct module *)module, &module->by_name, name) : NULL;
}

const char *attribute_in(const char *text, const char *name) {
    size_t length = strlen(name);
    for (const char *at = text; at && *at && *at != '"'; at++)
        if ((*at == ' ' || *at == '{') && strncmp(at + 1, name, length) == 0 &&
            at[1 + length] == '=')
            return at + length + 2;
    return NULL;
}

struct sizes sizes_in(const char *text) {
    struct sizes sizes = {0};
    text = !text ? "" : text + (*text == '{' || *text == '[');
    for (char *end; sizes.count < HIGHEST_RANK; text = end + 1) {
        text += starts_with(text, "<=") ? 2 : 0; // a size that may be less
        int64_t size = strtoll(text, &end, 10);
        if (end == text)
            break;
        sizes.at[sizes.count++] = size;
        if (*end != ',' && *end != 'x')
            break;
    }
    return sizes;
}

int64_t number_in(const char *text, int64_t otherwise) {
    char *end = NULL;
    int64_t number = text ? strtoll(text, &end, 10) : 0;
    return end == text ? otherwise : number;
}

struct sizes sizes_of(const struct instruction *instruction) {
    return sizes_in(instruction ? strchr(instruction->shape, '[') : NULL);
}

const char *type_of(const struct instruction *instruction) {
    static const char *const names[][2] = {
        {"f32[", "float32"}, {"f64[", "float64"},   {"f16[", "float16"},     {"bf16[", "bfloat16"},
        {"f8", "float8"},    {"c64[", "complex64"}, {"c128[", "complex128"}, {"s8[", "int8"},
        {"u8[", "uint8"},    {"s16[", "int16"},     {"s32[", "int32"},       {"u32[", "uint32"},
        {"s64[", "int64"},   {"s4[", "int4"}};
    for (size_t i = 0; instruction && i < sizeof names / sizeof *names; i++)
        if (starts_with(instruction->shape, names[i][0]))
            return names[i][1];
    return "other";
}
