// What the binder needs of a processor: x86-64 with the System V calling convention.
#pragma once

#define STUB_COUNT 49152
#define STUB_SIZE 16
#define BINDING_SIZE 64
#define BINDING_HANDLER 8
#define BINDING_REAL 32
#define REGISTER_WORDS 6

// Offsets in struct call_frame, for the assembler.
#define FRAME_RAX 48
#define FRAME_CALLER 56
#define FRAME_STACK 64
#define FRAME_FLOATS 80
#define FRAME_RESULT 208
#define FRAME_SIZE 256

#ifndef __ASSEMBLER__

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

// Stub i jumps to the entry of binding i, with that binding's address in a scratch register.
extern const char arch_stubs[STUB_COUNT][STUB_SIZE];

// The entry that puts the arguments in a frame and runs the binding's handler.
void arch_enter(void);

// The entry that only jumps to the real function.
void arch_pass_on(void);

// Calls `function` with the frame's first `words` words and its floats, and stores the result.
void arch_call(void *function, struct call_frame *frame, size_t words);

// Steps through the arguments of a C++ function, some of which are structures of several words.
struct argument_cursor {
    const struct call_frame *frame;
    size_t registers;
    size_t stack;
};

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

// Makes `routine` the personality of the calling function: it runs when an exception passes.
#define ARCH_SET_PERSONALITY(routine) __asm__ volatile(".cfi_personality 0x1b, " #routine)

static inline bool arch_relocation_holds_address(uint32_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static inline void *arch_resolve_ifunc(void *resolver) {
    return ((void *(*)(void))resolver)();
}

struct binding;
struct object;

// Sends the function at binding->real, `size` bytes long, to the binding's handler, and points
// binding->real at a way to run the original. False if its first instructions cannot be moved.
bool arch_detour(const struct object *object, struct binding *binding, size_t size);

// libunwind's names and numbers.
#define UNWIND_LOCAL(name) "_ULx86_64_" name
#define UNWIND_GENERIC(name) "_Ux86_64_" name
#define UNWIND_REGISTER_IP 16
#define UNWIND_CURSOR_WORDS 127

#endif
