// The formats are in the Linux Standard Base ("Exception Frames") and in DWARF 5, section 6.4. An
// FDE describes one function, and a CIE what several of them have in common.
#include "interpose/site/frame_rule.h"

#include <string.h>

#define MOST_REMEMBERED 4

enum encoding {
    ENCODED_UDATA4 = 0x03,
    ENCODED_SDATA4 = 0x0b,
    ENCODED_FROM_PC = 0x10,
    ENCODED_FROM_TABLE = 0x30,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE,
    // These have an operand in their low six bits.
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, OP_BREG31 = 0x8f };

// Past its end, it reads zeros.
struct bytes {
    const uint8_t *next;
    const uint8_t *end;
};

struct program {
    uint64_t code_unit;
    int64_t data_unit;
    uint64_t return_register;
    uint8_t address_encoding;
    bool has_augmentation;
    uintptr_t location;
    struct frame_rule rule;
    struct frame_rule initial;
    struct frame_rule remembered[MOST_REMEMBERED];
    int remembered_count;
};

static struct bytes take(struct bytes *bytes, uint64_t size) {
    size_t left = (size_t)(bytes->end - bytes->next);
    const uint8_t *start = bytes->next;
    bytes->next += size < left ? size : left;
    return (struct bytes){start, bytes->next};
}

static uint64_t read_fixed(struct bytes *bytes, size_t size) {
    struct bytes field = take(bytes, size);
    uint64_t value = 0;
    memcpy(&value, field.next, (size_t)(field.end - field.next));
    return value;
}

static uint64_t read_leb128(struct bytes *bytes, bool is_signed) {
    uint64_t value = 0;
    uint64_t byte = 0x80;
    int shift = 0;
    for (; (byte & 0x80) && shift < 63; shift += 7) {
        byte = read_fixed(bytes, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct bytes *bytes) {
    return read_leb128(bytes, false);
}

static int64_t read_signed(struct bytes *bytes) {
    return (int64_t)read_leb128(bytes, true);
}

// Compilers write addresses in four bytes, or in eight for very large programs.
static uint64_t read_encoded(struct bytes *bytes, uint64_t encoding) {
    return read_fixed(bytes, (encoding & 7) == ENCODED_UDATA4 ? 4 : 8);
}

// The body of a CIE or an FDE. Empty if it does not lie within the object.
static struct bytes entry_at(const struct object *object, const uint8_t *start) {
    uint32_t length = 0;
    if (object_contains(object, (uintptr_t)start))
        memcpy(&length, start, sizeof length);
    if (!object_contains(object, (uintptr_t)start + sizeof length + length - 1))
        length = 0;
    return (struct bytes){start + sizeof length, start + sizeof length + length};
}

// The FDE of the last function that starts at or before the address, from .eh_frame_hdr.
static const uint8_t *find_function(const uint8_t *index, uintptr_t address, uintptr_t *start) {
    static const uint8_t usual[] = {1, ENCODED_FROM_PC | ENCODED_SDATA4, ENCODED_UDATA4,
                                    ENCODED_FROM_TABLE | ENCODED_SDATA4};
    const struct header {
        uint8_t encodings[4];
        int32_t entries;
        uint32_t count;
        struct {
            int32_t start;
            int32_t entry;
        } functions[];
    } *header = (const void *)index;
    if (!header || memcmp(header->encodings, usual, sizeof usual) != 0)
        return NULL;
    size_t low = 0;
    for (size_t high = header->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)index + (uintptr_t)header->functions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return NULL;
    *start = (uintptr_t)index + (uintptr_t)header->functions[low - 1].start;
    return index + header->functions[low - 1].entry;
}

// Leaves `common` at its instructions.
static bool read_common(struct program *program, struct bytes *common) {
    read_fixed(common, 4);
    uint64_t version = read_fixed(common, 1);
    const uint8_t *letter = common->next;
    while (read_fixed(common, 1))
        continue;
    const uint8_t *letters_end = common->next;
    program->code_unit = read_unsigned(common);
    program->data_unit = read_signed(common);
    program->return_register = version == 1 ? read_fixed(common, 1) : read_unsigned(common);
    if (version != 1 && version != 3)
        return false;
    program->has_augmentation = *letter == 'z';
    struct bytes data = take(common, program->has_augmentation ? read_unsigned(common) : 0);
    for (; letter < letters_end; letter++) {
        uint64_t encoding = *letter && strchr("LPR", *letter) ? read_fixed(&data, 1) : 0;
        if (*letter == 'P')
            read_encoded(&data, encoding);
        if (*letter == 'R')
            program->address_encoding = (uint8_t)encoding;
        program->rule.is_signal_frame |= *letter == 'S';
    }
    return true;
}

static enum frame_anchor anchor_of(uint64_t number) {
    return number == DWARF_STACK_POINTER   ? ANCHOR_STACK_POINTER
           : number == DWARF_FRAME_POINTER ? ANCHOR_FRAME_POINTER
           : number == DWARF_BASE_POINTER  ? ANCHOR_BASE_POINTER
                                           : ANCHOR_UNKNOWN;
}

// VALUE_COUNT for a register that is not followed.
static enum frame_value value_of(const struct program *program, uint64_t number) {
    return number == program->return_register ? VALUE_RETURN_ADDRESS
           : number == DWARF_FRAME_POINTER    ? VALUE_FRAME_POINTER
           : number == DWARF_BASE_POINTER     ? VALUE_BASE_POINTER
                                              : VALUE_COUNT;
}

static void place(struct frame_rule *rule, enum frame_value value, enum frame_anchor anchor,
                  int64_t offset) {
    if (value == VALUE_COUNT)
        return;
    rule->anchors[value] = offset == (int32_t)offset ? anchor : ANCHOR_UNKNOWN;
    rule->offsets[value] = (int32_t)offset;
}

// Realigned stacks and signal frames need only "register plus offset", and a load for the CFA.
static void place_by_expression(struct frame_rule *rule, enum frame_value value,
                                struct bytes *code) {
    struct bytes expression = take(code, read_unsigned(code));
    uint64_t first = read_fixed(&expression, 1);
    int64_t offset = read_signed(&expression);
    if (value == VALUE_CFA) {
        rule->cfa_is_stored = expression.next < expression.end && *expression.next == OP_DEREF;
        take(&expression, rule->cfa_is_stored);
    }
    bool is_plain = first >= OP_BREG0 && first <= OP_BREG31 && expression.next == expression.end;
    place(rule, value, is_plain ? anchor_of(first - OP_BREG0) : ANCHOR_UNKNOWN, offset);
}

// These two return false if the instruction is not of their kind.

static bool define_cfa(struct program *program, enum instruction instruction, struct bytes *code) {
    struct frame_rule *rule = &program->rule;
    enum frame_anchor anchor = rule->anchors[VALUE_CFA];
    int64_t offset = rule->offsets[VALUE_CFA];
    switch (instruction) {
    case CFA_DEF_CFA_EXPRESSION:
        place_by_expression(rule, VALUE_CFA, code);
        return true;
    case CFA_DEF_CFA:
        anchor = anchor_of(read_unsigned(code));
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET:
        offset = (int64_t)read_unsigned(code);
        break;
    case CFA_DEF_CFA_SF:
        anchor = anchor_of(read_unsigned(code));
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET_SF:
        offset = read_signed(code) * program->data_unit;
        break;
    case CFA_DEF_CFA_REGISTER:
        anchor = anchor_of(read_unsigned(code));
        break;
    default:
        return false;
    }
    rule->cfa_is_stored = false;
    place(rule, VALUE_CFA, anchor, offset);
    return true;
}

static bool place_register(struct program *program, enum instruction instruction,
                           enum frame_value value, struct bytes *code) {
    struct frame_rule *rule = &program->rule;
    switch (instruction) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
        place(rule, value, ANCHOR_CFA, (int64_t)read_unsigned(code) * program->data_unit);
        return true;
    case CFA_OFFSET_EXTENDED_SF:
        place(rule, value, ANCHOR_CFA, read_signed(code) * program->data_unit);
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        if (value != VALUE_COUNT)
            place(rule, value, program->initial.anchors[value], program->initial.offsets[value]);
        return true;
    case CFA_SAME_VALUE:
        place(rule, value, ANCHOR_UNCHANGED, 0);
        return true;
    case CFA_EXPRESSION:
        place_by_expression(rule, value, code);
        return true;
    case CFA_VAL_EXPRESSION:
        take(code, read_unsigned(code));
        break;
    case CFA_REGISTER:
        read_unsigned(code);
        break;
    case CFA_UNDEFINED:
        break;
    default:
        return false;
    }
    place(rule, value, ANCHOR_UNKNOWN, 0);
    return true;
}

// False for an instruction that is not known.
static bool execute(struct program *program, struct bytes *code) {
    uint64_t byte = read_fixed(code, 1);
    enum instruction instruction = byte & 0xc0 ?: byte;
    switch (instruction) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE:
        return true;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(code);
        return true;
    case CFA_ADVANCE_LOC:
        program->location += (byte & 0x3f) * program->code_unit;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        program->location +=
            read_fixed(code, (size_t)1 << (byte - CFA_ADVANCE_LOC1)) * program->code_unit;
        return true;
    case CFA_REMEMBER_STATE:
        if (program->remembered_count == MOST_REMEMBERED)
            return false;
        program->remembered[program->remembered_count++] = program->rule;
        return true;
    case CFA_RESTORE_STATE:
        if (!program->remembered_count)
            return false;
        program->rule = program->remembered[--program->remembered_count];
        return true;
    default:
        return define_cfa(program, instruction, code) ||
               place_register(program, instruction,
                              value_of(program, byte & 0xc0 ? byte & 0x3f : read_unsigned(code)),
                              code);
    }
}

static bool run_until(struct program *program, struct bytes code, uintptr_t address) {
    while (code.next < code.end && program->location <= address)
        if (!execute(program, &code))
            return false;
    return true;
}

struct frame_rule frame_rule_at(const struct object *object, uintptr_t address) {
    static const struct frame_rule unknown;
    struct program program = {
        .rule.anchors = {
            [VALUE_FRAME_POINTER] = ANCHOR_UNCHANGED, [VALUE_BASE_POINTER] = ANCHOR_UNCHANGED}};
    const uint8_t *found = find_function(object->frame_index, address, &program.location);
    if (!found)
        return unknown;
    struct bytes function = entry_at(object, found);
    const uint8_t *pointer = function.next;
    struct bytes common = entry_at(object, pointer - read_fixed(&function, 4));
    if (!read_common(&program, &common))
        return unknown;
    read_encoded(&function, program.address_encoding); // its start, which the index gave
    if (address - program.location >= read_encoded(&function, program.address_encoding))
        return unknown;
    take(&function, program.has_augmentation ? read_unsigned(&function) : 0);
    if (!run_until(&program, common, address))
        return unknown;
    program.initial = program.rule;
    return run_until(&program, function, address) ? program.rule : unknown;
}
