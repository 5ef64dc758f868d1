#include "instruction.h"

#include <string.h>

#define LONGEST_INSTRUCTION 15

// What follows each opcode: m a ModRM operand, b that and a byte, d that and a word or double word,
// 1 a byte, 4 a word or double word, q an immediate as wide as its register, t the group that holds
// TEST, i the one that holds a jump through a pointer, . nothing, j and J a short and a long
// branch, k and K such jumps, x not to be moved.
static const char one_byte[] = "mmmm14xxmmmm14xx"
                               "mmmm14xxmmmm14xx"
                               "mmmm14xxmmmm14xx"
                               "mmmm14xxmmmm14xx"
                               "xxxxxxxxxxxxxxxx"
                               "................"
                               "xxxmxxxx4d1bxxxx"
                               "jjjjjjjjjjjjjjjj"
                               "bdxbmmmmmmmmxmxx"
                               "..........xxxxxx"
                               "xxxxxxxx14xxxxxx"
                               "11111111qqqqqqqq"
                               "bbxxxxbdxxxxxxxx"
                               "mmmmxxxxmmmmmmmm"
                               "xxxxxxxxxKxkxxxx"
                               "xxxxxxttxxxxxxxi";
static const char two_byte[] = "xxxxxxxxxxxxxxxx"
                               "mmmmmmmmmxxxxxmm"
                               "xxxxxxxxmmmmmmmm"
                               "xxxxxxxxxxxxxxxx"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "bbbbmmm.xxxxmmmm"
                               "JJJJJJJJJJJJJJJJ"
                               "mmmmmmmmmmmmmmmm"
                               "xxxmxxxxxxxxxxxm"
                               "xxxxxxmmxxxxxxmm"
                               "xxbxbbbxxxxxxxxx"
                               "mmmmmmmmmmmmmmmm"
                               "mmmmmmmmmmmmmmmm"
                               "xmmmmmmmmmmmmmmx";

static char form_in_map(int map, uint8_t opcode) {
    return (char)(map == 1 ? two_byte[opcode] : map == 2 ? 'm' : map == 3 ? 'b' : 'x');
}

// Reads the opcode, with any escape or VEX or EVEX prefix.
static char read_opcode(const uint8_t **at) {
    const uint8_t *code = *at;
    int map = code[0] == 0xc4 ? code[1] & 31 : code[0] == 0x62 ? code[1] & 7 : 1;
    int before = code[0] == 0x0f   ? 1
                 : code[0] == 0xc5 ? 2
                 : code[0] == 0xc4 ? 3
                 : code[0] == 0x62 ? 4
                                   : 0;
    *at += before + 1;
    return (char)(before ? form_in_map(map, code[before]) : one_byte[code[0]]);
}

static const uint8_t *skip_modrm(const uint8_t *code, const uint8_t *at,
                                 struct instruction *instruction) {
    int mode = *at >> 6;
    int base = *at++ & 7;
    if (mode == 3)
        return at;
    if (mode == 0 && base == 5)
        instruction->displacement_at = (int)(at - code);
    if (base == 4)
        base = *at++ & 7;
    return at + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static const uint8_t *read_jump(const uint8_t *at, char form, struct instruction *instruction) {
    instruction->kind = form == 'j' || form == 'J' ? INSTRUCTION_BRANCH : INSTRUCTION_JUMP;
    instruction->condition = at[-1] & 15;
    int32_t distance = at[0] < 0x80 ? at[0] : at[0] - 0x100;
    bool is_long = form == 'J' || form == 'K';
    if (is_long)
        memcpy(&distance, at, sizeof distance);
    at += is_long ? 4 : 1;
    instruction->target = at + distance;
    return at;
}

// In a group, the ModRM byte chooses the instruction.
static char form_in_group(char form, const uint8_t *modrm) {
    if (form == 'i')
        return (*modrm & 0x38) == 0x20 ? 'm' : 'x';
    if (form == 't')
        return (char)((*modrm & 0x38) != 0 ? 'm' : modrm[-1] == 0xf6 ? 'b' : 'd');
    return form;
}

bool instruction_decode(const uint8_t *code, struct instruction *instruction) {
    *instruction = (struct instruction){0};
    const uint8_t *at = code;
    int word = 4;
    for (; at < code + LONGEST_INSTRUCTION && *at && strchr("\x66\xf2\xf3\x2e\x64", *at); at++)
        word = *at == 0x66 ? 2 : word;
    bool wide = (*at & 0xf8) == 0x48;
    word = wide ? 4 : word;
    at += (*at & 0xf0) == 0x40;

    char form = read_opcode(&at);
    form = form_in_group(form, at);
    if (form == 'x')
        return false;
    if (strchr("mbd", form))
        at = skip_modrm(code, at, instruction);
    if (strchr("jJkK", form))
        at = read_jump(at, form, instruction);
    else if (form == 'q')
        at += wide ? 8 : word;
    else
        at += strchr("b1", form) ? 1 : strchr("d4", form) ? word : 0;
    instruction->length = (int)(at - code);
    return instruction->length <= LONGEST_INSTRUCTION;
}
