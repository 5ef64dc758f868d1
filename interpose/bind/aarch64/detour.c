// Redirects a function that is linked into the executable, where no symbol look-up reaches it. Its
// first instruction becomes a branch, and moves to a trampoline.
#include <string.h>

#include "interpose/bind/pool.h"

#define REACH ((uintptr_t)1 << 27)
#define CAPABILITY_SVE (1 << 22)

#define BRANCH 0x14000000U
#define BRANCH_TO_X16 0xd61f0200U
#define LOAD_LITERAL(number, words_on) (0x58000000U | (words_on) << 5 | (number))

struct trampoline {
    uint32_t entry[4];
    struct binding *binding;
    void (*thunk)(void);
    uint32_t original[4];
    uintptr_t literal;
};

// Shared with trampolines.S.
bool detour_has_sve;
void arch_enter_from_detour(void);
void detour_handle(struct binding *binding, struct call_frame *frame, char *vectors,
                   size_t vector_size);

// The function's own effects on the saved registers stay.
void detour_handle(struct binding *binding, struct call_frame *frame, char *vectors,
                   size_t vector_size) {
    void *target = binding->hook.handle(binding, frame);
    if (target)
        arch_call(target, frame, binding->hook.words);
    for (size_t i = 0; i < sizeof frame->float_result / sizeof *frame->float_result; i++)
        memcpy(vectors + i * vector_size, frame->float_result[i], sizeof *frame->float_result);
}

// Where a branch keeps its distance, in instructions.
struct field {
    int shift;
    int bits; // zero if it is no branch
};

#define BRANCH_DISTANCE ((struct field){0, 26})

static struct field distance_field(uint32_t instruction) {
    if ((instruction & 0xfc000000) == BRANCH)
        return BRANCH_DISTANCE;
    // B.cond, then CBZ and CBNZ
    if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        return (struct field){5, 19};
    // TBZ and TBNZ
    return (struct field){5, (instruction & 0x7e000000) == 0x36000000 ? 14 : 0};
}

static intptr_t signed_value(uint32_t instruction, struct field field) {
    return (int32_t)(instruction << (32 - field.shift - field.bits)) >> (32 - field.bits);
}

static const uint32_t *target_of(const uint32_t *code) {
    struct field field = distance_field(*code);
    return field.bits ? code + signed_value(*code, field) : NULL;
}

static bool put_branch(uint32_t *out, const uint32_t *home, const uint32_t *target) {
    intptr_t distance = ((intptr_t)target - (intptr_t)home) / 4;
    *out = BRANCH | ((uint32_t)distance & 0x3ffffff);
    return signed_value(*out, BRANCH_DISTANCE) == distance;
}

static bool move_start(const uint32_t *code, struct trampoline *draft, const uint32_t *home) {
    uint32_t *out = draft->original;
    struct field field = distance_field(*code);
    *out = *code;
    if (!put_branch(out + 1, home + 1, code + 1))
        return false;
    if (field.bits) {
        *out = (*code & ~(((1U << field.bits) - 1) << field.shift)) | 2U << field.shift;
        return put_branch(out + 2, home + 2, target_of(code));
    }
    // ADR and ADRP
    if ((*code & 0x1f000000) == 0x10000000) {
        intptr_t distance = signed_value(*code, (struct field){5, 19}) * 4 + (*code >> 29 & 3);
        draft->literal = *code >> 31 ? ((uintptr_t)code & ~(uintptr_t)0xfff) + distance * 4096
                                     : (uintptr_t)code + distance;
        *out = LOAD_LITERAL(*code & 31, 4);
    }
    // BL, and loads of a literal
    return (*code & 0xfc000000) != 0x94000000 && (*code & 0x3b000000) != 0x18000000;
}

static bool branches_to_start(const uint32_t *code, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (target_of(code + i) == code)
            return true;
    return false;
}

// The start may have been a landing pad for indirect calls. Writing to its page lifts the need.
bool arch_detour(const struct object *object, struct binding *binding, size_t size) {
    struct trampoline *home = pool_next(object, sizeof *home, REACH);
    struct trampoline draft = {.entry = {LOAD_LITERAL(17, 4), LOAD_LITERAL(16, 5), BRANCH_TO_X16},
                               .binding = binding,
                               .thunk = arch_enter_from_detour};
    uint32_t *code = binding->real;
    uint32_t branch;
    detour_has_sve = getauxval(AT_HWCAP) & CAPABILITY_SVE;
    return home && size >= sizeof *code && move_start(code, &draft, home->original) &&
           !branches_to_start(code, size / sizeof *code) &&
           put_branch(&branch, code, home->entry) &&
           pool_install(binding, &draft, sizeof draft, home->original, &branch, sizeof branch);
}
