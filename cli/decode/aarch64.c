// Every instruction is one word, so masks find the arithmetic. A lane that an SVE predicate turns
// off counts too, since a predicate's value is not part of the instruction.
#include <string.h>
#include <sys/prctl.h>

#include "cli/decode/instruction.h"

#define WORD_BYTES 4
#define NEON_BITS 128
#define Q_BIT (1U << 30)
// NEON's scalar forms are its vector forms with this bit set.
#define NEON_SCALAR_BIT (1U << 28)

const char *const why_no_decoder = NULL;

// What an instruction's FLOPs are multiplied by: the lanes of this size in its register.
enum lanes { ONE, HALF, SINGLE, BY_BIT_22, BY_BITS_23_22 };

static const struct pattern {
    uint32_t mask;
    uint32_t value;
    uint8_t flops;
    enum lanes lanes;
} patterns[] = {
    // Scalar
    {0xff20cc00, 0x1e200800, 1, ONE}, // fmul, fdiv, fadd, fsub
    {0xff20fc00, 0x1e208800, 1, ONE}, // fnmul
    {0xff3ffc00, 0x1e21c000, 1, ONE}, // fsqrt
    {0xff000000, 0x1f000000, 2, ONE}, // fmadd, fmsub, fnmadd, fnmsub
    {0xdfbffc00, 0x4e30d800, 1, ONE}, // faddp

    // NEON
    {0xbf20fc00, 0x0e20cc00, 2, BY_BIT_22}, // fmla, fmls
    {0x9f20fc00, 0x0e20d400, 1, BY_BIT_22}, // fadd, fsub, faddp, fabd
    {0x9fa0fc00, 0x0e20dc00, 1, BY_BIT_22}, // fmul, fmulx
    {0xbfa0fc00, 0x2e20fc00, 1, BY_BIT_22}, // fdiv
    {0xbf20fc00, 0x0e20fc00, 2, BY_BIT_22}, // frecps, frsqrts
    {0xbfbffc00, 0x2ea1f800, 1, BY_BIT_22}, // fsqrt
    {0x9fbffc00, 0x0ea1d800, 1, BY_BIT_22}, // frecpe, frsqrte
    {0xbf80b400, 0x0f801000, 2, BY_BIT_22}, // fmla, fmls by element
    {0x9f80f400, 0x0f809000, 1, BY_BIT_22}, // fmul, fmulx by element

    // The same in half precision
    {0xbf60fc00, 0x0e400c00, 2, HALF},
    {0x9f60fc00, 0x0e401400, 1, HALF},
    {0x9fe0fc00, 0x0e401c00, 1, HALF},
    {0xbfe0fc00, 0x2e403c00, 1, HALF},
    {0xbf60fc00, 0x0e403c00, 2, HALF},
    {0xbffffc00, 0x2ef9f800, 1, HALF},
    {0x9ffffc00, 0x0ef9d800, 1, HALF},
    {0xbfc0b400, 0x0f001000, 2, HALF},
    {0x9fc0f400, 0x0f009000, 1, HALF},

    // NEON's complex and widening forms
    {0xbf20e400, 0x2e00c400, 2, BY_BITS_23_22}, // fcmla
    {0xbf009400, 0x2f001000, 2, BY_BITS_23_22}, // fcmla by element
    {0xbf20ec00, 0x2e00e400, 1, BY_BITS_23_22}, // fcadd
    {0xbf60fc00, 0x0e20ec00, 2, SINGLE},        // fmlal, fmlsl
    {0xbfc0b400, 0x0f800000, 2, SINGLE},        // fmlal, fmlsl by element
    {0xbf60fc00, 0x2e20cc00, 2, SINGLE},        // fmlal2, fmlsl2
    {0xbfc0b400, 0x2f808000, 2, SINGLE},        // fmlal2, fmlsl2 by element
    {0xbfe0fc00, 0x2e40fc00, 4, SINGLE},        // bfdot
    {0xbfc0f400, 0x0f40f000, 4, SINGLE},        // bfdot by element
    {0xffe0fc00, 0x6e40ec00, 8, SINGLE},        // bfmmla
    {0xbfe0fc00, 0x2ec0fc00, 8, ONE},           // bfmlalb, bfmlalt, always of four lanes
    {0xbfc0f400, 0x0fc0f000, 8, ONE},           // the same by element

    // SVE
    {0xff200000, 0x65200000, 2, BY_BITS_23_22}, // fmla, fmad and their negations
    {0xff20f800, 0x65000000, 1, BY_BITS_23_22}, // fadd, fsub
    {0xff20fc00, 0x65000800, 1, BY_BITS_23_22}, // fmul
    {0xff20f800, 0x65001800, 2, BY_BITS_23_22}, // frecps, frsqrts
    {0xff3ce000, 0x65008000, 1, BY_BITS_23_22}, // fadd, fsub, fmul, fsubr, predicated
    {0xff3ce000, 0x65188000, 1, BY_BITS_23_22}, // the same with a constant
    {0xff3de000, 0x65088000, 1, BY_BITS_23_22}, // fabd, fmulx
    {0xff3ee000, 0x650c8000, 1, BY_BITS_23_22}, // fdiv, fdivr
    {0xff3fe000, 0x650da000, 1, BY_BITS_23_22}, // fsqrt
    {0xff3efc00, 0x650e3000, 1, BY_BITS_23_22}, // frecpe, frsqrte
    {0xff3fe000, 0x65002000, 1, BY_BITS_23_22}, // faddv
    {0xff3fe000, 0x65182000, 1, BY_BITS_23_22}, // fadda
    {0xff3fe000, 0x64108000, 1, BY_BITS_23_22}, // faddp
    {0xff20f800, 0x64200000, 2, BY_BITS_23_22}, // fmla, fmls by element
    {0xff20fc00, 0x64202000, 1, BY_BITS_23_22}, // fmul by element
    {0xff3ee000, 0x64008000, 1, BY_BITS_23_22}, // fcadd
    {0xff208000, 0x64000000, 2, BY_BITS_23_22}, // fcmla
    {0xffe0f000, 0x64a01000, 2, HALF},          // fcmla by element
    {0xffe0f000, 0x64e01000, 2, SINGLE},        // fcmla by element
    {0xffa0fc00, 0x64a0e400, 4, BY_BITS_23_22}, // fmmla
    {0xffa0d800, 0x64a08000, 2, SINGLE},        // fmlalb, bfmlalb and their kin
    {0xffa0d000, 0x64a04000, 2, SINGLE},        // the same by element
    {0xffe0fc00, 0x64608000, 4, SINGLE},        // bfdot
    {0xffe0fc00, 0x64604000, 4, SINGLE},        // bfdot by element
    {0xffe0fc00, 0x6460e400, 8, SINGLE},        // bfmmla
};

// The program inherits this process's length, and seldom changes it.
static uint32_t sve_bits(void) {
    static uint32_t bits;
    if (!bits) {
        int answer = prctl(PR_SVE_GET_VL);
        bits = answer > 0 ? 8 * (answer & PR_SVE_VL_LEN_MASK) : NEON_BITS;
    }
    return bits;
}

static uint32_t lane_bits(uint32_t word, enum lanes lanes) {
    uint32_t size = word >> 22 & 3;
    if (lanes == BY_BIT_22)
        return size & 1 ? 64 : 32;
    if (lanes == BY_BITS_23_22)
        return size ? 8U << size : 16;
    return lanes == HALF ? 16 : 32;
}

static uint32_t flops_of(uint32_t word) {
    bool is_scalar = (word & 0xde000000) == 0x5e000000;
    bool is_sve = (word & 0xfe000000) == 0x64000000;
    if (is_scalar)
        word &= ~NEON_SCALAR_BIT;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        struct pattern pattern = patterns[i];
        if ((word & pattern.mask) != pattern.value)
            continue;
        if (is_scalar || pattern.lanes == ONE)
            return pattern.flops;
        uint32_t bits = is_sve ? sve_bits() : word & Q_BIT ? NEON_BITS : NEON_BITS / 2;
        return pattern.flops * (bits / lane_bits(word, pattern.lanes));
    }
    return 0;
}

// The signed number of words in `width` bits, from `lowest` up.
static int64_t distance_in(uint32_t word, int lowest, int width) {
    int64_t field = word >> lowest & ((1U << width) - 1);
    return WORD_BYTES * (field - (field >> (width - 1) << width));
}

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *instruction) {
    uint32_t word;
    if (size < WORD_BYTES)
        return false;
    memcpy(&word, code, WORD_BYTES);
    *instruction = (struct instruction){WORD_BYTES, flops_of(word), FLOW_ON, 0};
    if ((word & 0xfc000000) == 0x14000000) { // b
        instruction->flow = FLOW_JUMP;
        instruction->distance = distance_in(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 ||
               (word & 0x7e000000) == 0x34000000) { // b.eq, cbz
        instruction->flow = FLOW_BRANCH;
        instruction->distance = distance_in(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { // tbz
        instruction->flow = FLOW_BRANCH;
        instruction->distance = distance_in(word, 5, 14);
    } else if ((word & 0xfe200000) == 0xd6000000 ||                    // br, ret
               (word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) { // brk, udf
        instruction->flow = FLOW_AWAY;
    }
    return true;
}
