// What the binder needs of a processor. Each has a folder, whose arch.h has the rest.
#pragma once

#define STUB_COUNT 49152
#define STUB_SIZE 16
#define BINDING_SIZE 64
#define BINDING_HANDLER 8
#define BINDING_REAL 32

#ifndef __ASSEMBLER__

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct binding;
struct call_frame;
struct object;

// Stub i jumps to the entry of binding i, with that binding's address in a scratch register.
extern const char arch_stubs[STUB_COUNT][STUB_SIZE];

// The entry that puts the arguments in a frame and runs the binding's handler.
void arch_enter(void);

// The entry that only jumps to the real function.
void arch_pass_on(void);

// Calls `function` with the frame's first `words` words and its floats, and stores the result.
void arch_call(void *function, struct call_frame *frame, size_t words);

// Sends the function at binding->real, `size` bytes long, to the binding's handler, and points
// binding->real at a way to run the original. False if its first instructions cannot be moved.
bool arch_detour(const struct object *object, struct binding *binding, size_t size);

// Steps through the arguments of a C++ function, some of which are structures of several words.
struct argument_cursor {
    const struct call_frame *frame;
    size_t registers;
    size_t stack;
};

// Makes `routine` the personality of the calling function: it runs when an exception passes.
#define ARCH_SET_PERSONALITY(routine) __asm__ volatile(".cfi_personality 0x1b, " #routine)

#endif
