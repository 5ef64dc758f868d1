// 64-bit Arm, with its standard calling convention.
#pragma once

#include "interpose/bind/processor.h"

#define REGISTER_WORDS 8

// Offsets in struct call_frame, for the assembler.
#define FRAME_X8 64
#define FRAME_STACK 80
#define FRAME_FLOATS 96
#define FRAME_RESULT 224
#define FRAME_SIZE 304

#ifndef __ASSEMBLER__

#include <sys/auxv.h>

// The arguments of a call in flight, and room for its result. A word is an integer or a pointer.
struct call_frame {
    uintptr_t registers[REGISTER_WORDS];
    uintptr_t result_address; // of a large result
    uintptr_t caller;         // its return address
    const uintptr_t *stack;
    _Alignas(16) char floats[8][16];
    uintptr_t result[2];
    char float_result[4][16];
};

_Static_assert(offsetof(struct call_frame, result_address) == FRAME_X8 &&
                   offsetof(struct call_frame, caller) == FRAME_X8 + 8 &&
                   offsetof(struct call_frame, stack) == FRAME_STACK &&
                   offsetof(struct call_frame, floats) == FRAME_FLOATS &&
                   offsetof(struct call_frame, result) == FRAME_RESULT &&
                   sizeof(struct call_frame) == FRAME_SIZE,
               "trampolines.S knows this layout");

// A structure of more than two words goes by its address. Once an argument has gone on the stack,
// all the rest do.
static inline const uintptr_t *arch_next_argument(struct argument_cursor *cursor, size_t words) {
    size_t passed = words > 2 ? 1 : words;
    cursor->registers += passed;
    const uintptr_t *first = cursor->frame->stack + cursor->stack;
    if (cursor->registers <= REGISTER_WORDS)
        first = cursor->frame->registers + cursor->registers - passed;
    else
        cursor->stack += passed;
    return words > 2 ? (const uintptr_t *)*first : first;
}

// The room for a large result has a register of its own.
static inline void arch_skip_result(struct argument_cursor *cursor) {
    (void)cursor;
}

static inline bool arch_relocation_holds_address(uint32_t type) {
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

// With the arguments that the loader gives it; see <sys/ifunc.h>.
static inline void *arch_resolve_ifunc(void *chooser) {
    uint64_t more[] = {sizeof more[0] * 3, getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    return ((void *(*)(uint64_t, void *))chooser)(more[1] | (uint64_t)1 << 62, more);
}

#define ARCH_AUDIT_NUMBER AUDIT_ARCH_AARCH64

// sp, x29 and x19, as unwind tables number them.
#define DWARF_STACK_POINTER 31
#define DWARF_FRAME_POINTER 29
#define DWARF_BASE_POINTER 19

#define ARCH_READ_FRAME(address, stack, frame, base) \
    __asm__ volatile("mov x9, x29; mov x10, x19; adr %0, .; mov %1, sp; mov %2, x9; mov %3, x10" \
                     : "=r"(address), "=r"(stack), "=r"(frame), "=r"(base) \
                     : \
                     : "x9", "x10")

// The stack pointer in a jmp_buf, as glibc keeps it: exclusive-ored with a secret of the process.
static inline uintptr_t arch_guarded_stack_pointer(const void *jump) {
    return ((const uintptr_t *)jump)[13];
}

#endif

#define ARCH_STACK_POINTER_IN(machine_context) ((machine_context).sp)
