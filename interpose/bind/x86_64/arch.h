// x86-64, with the System V calling convention.
#pragma once

#include "interpose/bind/processor.h"

#define REGISTER_WORDS 6

// Offsets in struct call_frame, for the assembler.
#define FRAME_RAX 48
#define FRAME_CALLER 56
#define FRAME_STACK 64
#define FRAME_FLOATS 80
#define FRAME_RESULT 208
#define FRAME_SIZE 256

#ifndef __ASSEMBLER__

// The arguments of a call in flight, and room for its result. A word is an integer or a pointer.
struct call_frame {
    uintptr_t registers[REGISTER_WORDS];
    uintptr_t vector_count; // of a variadic call
    uintptr_t caller;       // its return address
    const uintptr_t *stack;
    _Alignas(16) char floats[8][16];
    uintptr_t result[2];
    char float_result[2][16];
};

_Static_assert(offsetof(struct call_frame, vector_count) == FRAME_RAX &&
                   offsetof(struct call_frame, caller) == FRAME_CALLER &&
                   offsetof(struct call_frame, stack) == FRAME_STACK &&
                   offsetof(struct call_frame, floats) == FRAME_FLOATS &&
                   offsetof(struct call_frame, result) == FRAME_RESULT &&
                   sizeof(struct call_frame) == FRAME_SIZE,
               "trampolines.S knows this layout");

// A structure of up to two words goes in registers if all of it fits.
static inline const uintptr_t *arch_next_argument(struct argument_cursor *cursor, size_t words) {
    bool in_registers = words <= 2 && cursor->registers + words <= REGISTER_WORDS;
    size_t *used = in_registers ? &cursor->registers : &cursor->stack;
    *used += words;
    return (in_registers ? cursor->frame->registers : cursor->frame->stack) + *used - words;
}

// The room for a large result is passed like a first argument.
static inline void arch_skip_result(struct argument_cursor *cursor) {
    cursor->registers++;
}

static inline bool arch_relocation_holds_address(uint32_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static inline void *arch_resolve_ifunc(void *chooser) {
    return ((void *(*)(void))chooser)();
}

#define ARCH_AUDIT_NUMBER AUDIT_ARCH_X86_64

// rsp, rbp and rbx, as unwind tables number them.
#define DWARF_STACK_POINTER 7
#define DWARF_FRAME_POINTER 6
#define DWARF_BASE_POINTER 3

#define ARCH_READ_FRAME(address, stack, frame, base) \
    __asm__ volatile("mov %%rsp, %1; mov %%rbp, %2; mov %%rbx, %3; 0: lea 0b(%%rip), %0" \
                     : "=a"(address), "=c"(stack), "=d"(frame), "=S"(base))

// The stack pointer in a jmp_buf, as glibc keeps it: exclusive-ored with a secret of the process.
static inline uintptr_t arch_guarded_stack_pointer(const void *jump) {
    uintptr_t rotated = ((const uintptr_t *)jump)[6];
    return rotated >> 17 | rotated << 47;
}

#endif

#define ARCH_STACK_POINTER_IN(machine_context) ((machine_context).gregs[REG_RSP])
