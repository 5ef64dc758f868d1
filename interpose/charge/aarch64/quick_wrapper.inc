// The hot path of interpose/charge/quick.h, as a macro. A stub jumps here with the binding in x17. Only
// x9 to x16 are touched, so any miss can go on to arch_enter as if it had come straight.
#include "arch.h"
#include "interpose/charge/quick.h"

.macro load_key number, word, bytes, by_reference
    .if \word == KEY_IS_BINDING
    mov x\number, x17
    .elseif \word < REGISTER_WORDS
    mov x\number, x\word
    .else
    ldr x\number, [sp, 8 * (\word - REGISTER_WORDS)]
    .endif
    .if \by_reference && \bytes == 1
    ldrb w\number, [x\number]
    .elseif \by_reference && \bytes == 4
    ldrsw x\number, [x\number]
    .elseif \by_reference
    ldr x\number, [x\number]
    .elseif \bytes == 4
    sxtw x\number, w\number
    .endif
.endm

.macro mix_key number, by_reference, word, bytes
    .ifnb \word
    load_key \number, \word, \bytes, \by_reference
    add w11, w\number, w11, lsl 3
    .endif
.endm

.macro mix_transpose word, by_reference
    .if \by_reference
    ldrb w10, [x\word]
    .else
    and w10, w\word, 0xff
    .endif
    eor w11, w11, w10
.endm

.macro compare_key number, word
    .ifnb \word
    ldr x10, [x11, ENTRY_KEY + 8 * (\number - 12)]
    ccmp x10, x\number, 0, eq
    .endif
.endm

// A transpose is a word's position, or -1. Then come the keys: a word's position, and the bytes of the
// value that it holds or points to.
.macro quick_wrapper name, words, by_reference, transpose1, transpose2, word1, bytes1, word2, bytes2, word3, bytes3
    .p2align 6
    .type \name, %function
\name:
    .cfi_startproc
    .cfi_personality 0x1b, call_personality
    mrs x9, tpidr_el0
    adrp x10, :gottprel:thread
    ldr x10, [x10, :gottprel_lo12:thread]
    add x9, x9, x10
    ldr x10, [x9, THREAD_RUNNING]
    cbnz x10, 1f
    mov w11, w30
    mix_key 12, \by_reference, \word1, \bytes1
    mix_key 13, \by_reference, \word2, \bytes2
    mix_key 14, \by_reference, \word3, \bytes3
    mov w10, QUICK_MULTIPLIER & 0xffff
    movk w10, QUICK_MULTIPLIER >> 16, lsl 16
    mul w11, w11, w10
    lsr w11, w11, 32 - QUICK_BITS
    .if \transpose1 >= 0
    mix_transpose \transpose1, \by_reference
    .endif
    .if \transpose2 >= 0
    orr w11, w11, w11, lsl QUICK_BITS
    ubfx w11, w11, QUICK_ROTATION, QUICK_BITS
    mix_transpose \transpose2, \by_reference
    .endif
    ldr x10, [x9, THREAD_QUICK]
    add x11, x10, x11, lsl ENTRY_SIZE_BITS
    // Set first, so that a signal handler's calls can neither change the entry nor split a count.
    str x11, [x9, THREAD_RUNNING]
    ldp x10, x15, [x11, ENTRY_CALLER]
    cmp x10, x30
    ccmp x15, x17, 0, eq
    compare_key 12, \word1
    compare_key 13, \word2
    compare_key 14, \word3
    b.ne 3f
    ldp x12, x13, [x11, ENTRY_ROW]
    ldr x14, [x12, ROW_CALLS]
    tst x14, SAMPLE_PERIOD - 1
    b.eq 3f

    // lease_spend(), then the count.
    ldr x11, [x11, ENTRY_FLOPS]
    ldp x10, x15, [x13, LEASE_SPENT]
    add x10, x10, x11
    cmp x10, x15
    b.hi 3f
    str x10, [x13, LEASE_SPENT]
    ldr x15, [x13, LEASE_LIMIT]
    cmp x10, x15
    b.hi 2f
    add x14, x14, 1
    str x14, [x12, ROW_CALLS]

    .cfi_remember_state
    stp x29, x30, [sp, -32]!
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    .cfi_def_cfa x29, 32
    str x9, [sp, 16]
    .if \words > REGISTER_WORDS
    sub sp, sp, (8 * (\words - REGISTER_WORDS) + 15) & -16
    .set offset, 0
    .rept \words - REGISTER_WORDS
    ldr x10, [x29, 32 + offset]
    str x10, [sp, offset]
    .set offset, offset + 8
    .endr
    .endif
    ldr x16, [x17, BINDING_REAL]
    blr x16
    ldr x9, [x29, 16]
    str xzr, [x9, THREAD_RUNNING]
    mov sp, x29
    ldp x29, x30, [sp], 32
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret

    .cfi_restore_state
1:  ldr x16, [x17, BINDING_REAL]
    br x16
2:  str x11, [x13, LEASE_UNCONFIRMED]
3:  str xzr, [x9, THREAD_RUNNING]
    b arch_enter
    .cfi_endproc
    .size \name, . - \name
.endm

    .section .note.GNU-stack, "", %progbits
    .text
