// Redirects a function that is linked into the executable, where no symbol look-up reaches it. Its
// first five bytes become a jump, and the instructions that they held move to a trampoline.
#include <cpuid.h>
#include <string.h>

#include "instruction.h"
#include "interpose/bind/pool.h"

#define JUMP_SIZE 5
#define REACH ((uintptr_t)1 << 31)

// In the memory that XSAVE and FXSAVE write.
#define STATE_MXCSR 24
#define STATE_XMM0 160
#define STATE_COMPONENTS 512
#define COMPONENT_SSE 0x02
#define VECTOR_COMPONENTS 0xe6

struct trampoline {
    uint8_t entry[16]; // push binding; jmp *thunk
    struct binding *binding;
    void (*thunk)(void);
    uint8_t original[48];
};

// Shared with trampolines.S. A mask of zero means that the processor lacks XSAVE.
uint32_t detour_state_mask;
uint64_t detour_state_size = 576;
void arch_enter_from_detour(void);
void detour_handle(struct binding *binding, struct call_frame *frame, char *state);

// The function's own effects on the saved state stay: its result, and its exception flags.
void detour_handle(struct binding *binding, struct call_frame *frame, char *state) {
    void *target = binding->hook.handle(binding, frame);
    if (target)
        arch_call(target, frame, binding->hook.words);
    uint32_t mxcsr = __builtin_ia32_stmxcsr();
    memcpy(state + STATE_MXCSR, &mxcsr, sizeof mxcsr);
    memcpy(state + STATE_XMM0, frame->float_result, sizeof frame->float_result);
    state[STATE_COMPONENTS] |= COMPONENT_SSE;
}

static void measure_vector_state(void) {
    unsigned a = 0;
    unsigned b = 0;
    unsigned c = 0;
    unsigned d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE))
        return;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    detour_state_mask = a & VECTOR_COMPONENTS;
    for (unsigned component = 2; component < 8; component++) {
        if (detour_state_mask >> component & 1) {
            __cpuid_count(0xd, component, a, b, c, d);
            if (a + b > detour_state_size)
                detour_state_size = (a + b + 63) & ~63U;
        }
    }
}

// Writes the distance from `from` to `target`, if it fits.
static bool put_distance(uint8_t *field, const void *from, const void *target) {
    intptr_t distance = (intptr_t)target - (intptr_t)from;
    int32_t narrow = (int32_t)distance;
    memcpy(field, &narrow, sizeof narrow);
    return narrow == distance;
}

// Copies whole instructions to `out`, which will run at `home`. Returns how many bytes of the
// function they were, or 0.
static size_t move_start(const uint8_t *code, size_t size, uint8_t *out, const uint8_t *home) {
    size_t taken = 0;
    size_t put = 0;
    bool fits = true;
    for (struct instruction each; taken < JUMP_SIZE; taken += (size_t)each.length) {
        if (!instruction_decode(code + taken, &each) || taken + (size_t)each.length > size)
            return 0;
        if (each.kind == INSTRUCTION_PLAIN) {
            memcpy(out + put, code + taken, (size_t)each.length);
            if (each.displacement_at) {
                int32_t distance;
                memcpy(&distance, code + taken + each.displacement_at, sizeof distance);
                fits &= put_distance(out + put + each.displacement_at, home + put,
                                     code + taken + distance);
            }
            put += (size_t)each.length;
            continue;
        }
        fits &= each.target < code || each.target >= code + JUMP_SIZE;
        if (each.kind == INSTRUCTION_BRANCH)
            out[put++] = 0x0f;
        out[put++] = each.kind == INSTRUCTION_BRANCH ? 0x80 | each.condition : 0xe9;
        fits &= put_distance(out + put, home + put + 4, each.target);
        put += 4;
    }
    out[put] = 0xe9;
    return fits && put_distance(out + put + 1, home + put + JUMP_SIZE, code + taken) ? taken : 0;
}

// Tries every later offset as a jump, so it may see one that is not there, but misses no direct
// one.
static bool jumps_into_start(const uint8_t *code, size_t size, size_t moved) {
    for (size_t at = moved; at + 2 <= size; at++) {
        const uint8_t *c = code + at;
        size_t length = c[0] == 0xeb || c[0] >> 4 == 7   ? 2
                        : c[0] == 0xe9                   ? 5
                        : c[0] == 0x0f && c[1] >> 4 == 8 ? 6
                                                         : 0;
        struct instruction each;
        if (length && at + length <= size && instruction_decode(c, &each) && each.target > code &&
            each.target < code + moved)
            return true;
    }
    return false;
}

bool arch_detour(const struct object *object, struct binding *binding, size_t size) {
    struct trampoline *home = pool_next(object, sizeof *home, REACH);
    if (!home)
        return false;
    if (!detour_state_mask)
        measure_vector_state();
    struct trampoline draft = {.entry = {0xff, 0x35, 10, 0, 0, 0, 0xff, 0x25, 12, 0, 0, 0},
                               .binding = binding,
                               .thunk = arch_enter_from_detour};
    uint8_t *code = binding->real;
    uint8_t jump[JUMP_SIZE] = {0xe9};
    size_t moved = move_start(code, size, draft.original, home->original);
    return moved && !jumps_into_start(code, size, moved) &&
           put_distance(jump + 1, code + JUMP_SIZE, home->entry) &&
           pool_install(binding, &draft, sizeof draft, home->original, jump, sizeof jump);
}
