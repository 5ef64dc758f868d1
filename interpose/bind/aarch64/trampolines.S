// The few things that C cannot say. processor.h describes each. A stub leaves its binding in x17.
#include "interpose/bind/functions.inc"

.macro open_frame size
    stp x29, x30, [sp, -\size]!
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
    .cfi_def_cfa x29, \size
.endm

.macro close_frame size
    mov sp, x29
    ldp x29, x30, [sp], \size
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm

// `pairs` is stp or ldp.
.macro move_words pairs, frame
    \pairs x0, x1, [\frame]
    \pairs x2, x3, [\frame, 16]
    \pairs x4, x5, [\frame, 32]
    \pairs x6, x7, [\frame, 48]
.endm

.macro move_floats pairs, frame
    \pairs q0, q1, [\frame, FRAME_FLOATS]
    \pairs q2, q3, [\frame, FRAME_FLOATS + 32]
    \pairs q4, q5, [\frame, FRAME_FLOATS + 64]
    \pairs q6, q7, [\frame, FRAME_FLOATS + 96]
.endm

.macro move_result pairs, frame
    \pairs x0, x1, [\frame, FRAME_RESULT]
    \pairs q0, q1, [\frame, FRAME_RESULT + 16]
    \pairs q2, q3, [\frame, FRAME_RESULT + 48]
.endm

// `opened` is the size that open_frame was given.
.macro store_arguments frame, opened
    move_words stp, \frame
    move_floats stp, \frame
    stp x8, x30, [\frame, FRAME_X8]
    add x16, x29, \opened
    str x16, [\frame, FRAME_STACK]
.endm

.macro load_arguments frame
    move_words ldp, \frame
    move_floats ldp, \frame
    ldr x8, [\frame, FRAME_X8]
.endm

    .text

function arch_enter
    open_frame 16
    sub sp, sp, FRAME_SIZE
    store_arguments sp, 16
    mov x0, x17
    mov x1, sp
    // Another thread may have just settled the binding, and set its handler last.
    add x16, x17, BINDING_HANDLER
    ldar x16, [x16]
    blr x16
    mov x16, x0
    cbnz x0, 1f
    move_result ldp, sp
    .cfi_remember_state
    close_frame 16
    ret
1:  .cfi_restore_state
    load_arguments sp
    close_frame 16
    br x16
end arch_enter

function arch_pass_on
    ldr x16, [x17, BINDING_REAL]
    br x16
end arch_pass_on

function arch_call
    open_frame 32
    str x1, [sp, 16]
    mov x16, x0
    mov x9, x1
    subs x2, x2, REGISTER_WORDS
    b.le 2f
    sub x3, sp, x2, lsl 3
    and sp, x3, -16
    ldr x3, [x9, FRAME_STACK]
1:  subs x2, x2, 1
    ldr x4, [x3, x2, lsl 3]
    str x4, [sp, x2, lsl 3]
    b.ne 1b
2:  load_arguments x9
    blr x16
    ldr x9, [x29, 16]
    move_result stp, x9
    close_frame 32
    ret
end arch_call

#define EACH_OF_16 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define EACH_OF_32 EACH_OF_16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

.macro move_scratch pairs
    \pairs x9, x10, [x29, 16]
    \pairs x11, x12, [x29, 32]
    \pairs x13, x14, [x29, 48]
    \pairs x15, x18, [x29, 64]
.endm

// `one` is str or ldr. Leaves the size of a vector register in x3.
.macro move_vectors one
    adrp x3, detour_has_sve
    ldrb w3, [x3, :lo12:detour_has_sve]
    cbnz w3, 1f
    .irp i, EACH_OF_32
    \one q\i, [sp, 16 * \i]
    .endr
    mov x3, 16
    b 2f
1:  .irp i, EACH_OF_32
    \one z\i, [sp, \i, mul vl]
    .endr
    addvl x3, sp, 31
    .irp i, EACH_OF_16
    \one p\i, [x3, 8 + \i, mul vl]
    .endr
    rdvl x3, 1
2:
.endm

// Where a detour leads. A compiler that can see a function keeps values in the registers which
// that function leaves alone, so this entry must leave them all alone.
    .arch armv8.2-a+sve
function arch_enter_from_detour
    open_frame 80
    move_scratch stp
    sub x9, x29, FRAME_SIZE
    mov sp, x9
    store_arguments x9, 80
    mov x1, x9
    adrp x3, detour_has_sve
    ldrb w3, [x3, :lo12:detour_has_sve]
    sub sp, sp, 32 * 16
    cbz w3, 3f
    addvl sp, sp, -32
3:  move_vectors str
    mov x0, x17
    mov x2, sp
    bl detour_handle
    move_vectors ldr
    sub x9, x29, FRAME_SIZE
    move_words ldp, x9
    ldr x8, [x9, FRAME_X8]
    ldp x0, x1, [x9, FRAME_RESULT]
    move_scratch ldp
    close_frame 80
    ret
end arch_enter_from_detour

// In a section of their own, so that the pages of unused stubs are never touched.
    .section .text.stubs, "ax", %progbits
function arch_stubs
    .set offset, 0
    .rept STUB_COUNT
    adrp x17, bindings + offset
    add x17, x17, :lo12:bindings + offset
    ldr x16, [x17]
    br x16
    .set offset, offset + BINDING_SIZE
    .endr
end arch_stubs

    .section .note.GNU-stack, "", %progbits
