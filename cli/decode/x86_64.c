// Zydis finds the instruction, and its name tells the arithmetic: "vfmadd231pd" is an operation,
// then "p" or "s" for packed or scalar, then the size of a lane. A lane that is masked off counts
// too, since a mask is not part of the instruction.
#include <Zydis/Zydis.h>

#include "base/system.h"
#include "cli/decode/instruction.h"

#define SSE_BITS 128

// Rows, columns and depth of full tiles. Their real shape is not part of the instruction either.
#define TILE_PRODUCT_FLOPS (2 * 16 * 16 * 32)

const char *const why_no_decoder = NULL;

// The first that begins the name applies.
static const struct operation {
    const char *name;
    uint8_t flops; // for each element
    uint8_t lanes; // that an element takes
} operations[] = {
    {"add", 1, 1},     {"sub", 1, 1},    {"mul", 1, 1},    {"div", 1, 1},     {"sqrt", 1, 1},
    {"rcp", 1, 1},     {"rsqrt", 1, 1},  {"hadd", 1, 1},   {"hsub", 1, 1},    {"fmaddc", 8, 2},
    {"fcmaddc", 8, 2}, {"fmulc", 6, 2},  {"fcmulc", 6, 2}, {"fmadd", 2, 1},   {"fmsub", 2, 1},
    {"fnmadd", 2, 1},  {"fnmsub", 2, 1}, {"4fmadd", 8, 1}, {"4fnmadd", 8, 1}, {"dpbf16", 4, 1},
    {"dpps", 7, 4},    {"dppd", 3, 2},
};

static uint32_t x87_flops(const char *name) {
    static const char *const names[] = {"add", "sub", "mul", "div", "sqrt"};
    name += starts_with(name, "fi") ? 2 : 1;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (starts_with(name, names[i]))
            return 1;
    return 0;
}

static uint32_t vector_flops(const char *name, uint32_t bits) {
    size_t length = strlen(name);
    if (length < strlen("dpps"))
        return 0;
    char packing = name[length - 2];
    char type = name[length - 1];
    uint32_t lane_bits = type == 'd' ? 64 : type == 's' ? 32 : type == 'h' ? 16 : 0;
    if (!lane_bits || (packing != 'p' && packing != 's'))
        return 0;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (starts_with(name + (*name == 'v'), operations[i].name))
            return operations[i].flops *
                   (packing == 's' ? 1 : bits / lane_bits / operations[i].lanes);
    return 0;
}

static uint32_t flops_of(const ZydisDecodedInstruction *decoded) {
    const char *name = ZydisMnemonicGetString(decoded->mnemonic);
    if (decoded->mnemonic == ZYDIS_MNEMONIC_TDPBF16PS)
        return TILE_PRODUCT_FLOPS;
    if (decoded->meta.category == ZYDIS_CATEGORY_X87_ALU)
        return x87_flops(name);
    return vector_flops(name, decoded->avx.vector_length ?: SSE_BITS);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded) {
    bool is_relative = decoded->raw.imm[0].is_relative;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return is_relative ? FLOW_BRANCH : FLOW_ON;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return is_relative ? FLOW_JUMP : FLOW_AWAY;
    case ZYDIS_CATEGORY_RET:
        return FLOW_AWAY;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_UD2 || decoded->mnemonic == ZYDIS_MNEMONIC_HLT ||
                       decoded->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? FLOW_AWAY
                   : FLOW_ON;
    }
}

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(
            ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
        return false;
    *instruction = (struct instruction){decoded.length, flops_of(&decoded), flow_of(&decoded), 0};
    if (instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP)
        instruction->distance = decoded.length + decoded.raw.imm[0].value.s;
    return true;
}
