// The few things that C cannot say. processor.h describes each.
#include "interpose/bind/functions.inc"

.macro push_frame_pointer cfa
    push %rbp
    .cfi_def_cfa_offset \cfa
    .cfi_offset %rbp, -\cfa
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro store_arguments frame
    mov %rdi, 0(\frame)
    mov %rsi, 8(\frame)
    mov %rdx, 16(\frame)
    mov %rcx, 24(\frame)
    mov %r8, 32(\frame)
    mov %r9, 40(\frame)
    mov %rax, FRAME_RAX(\frame)
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    movaps %xmm\i, FRAME_FLOATS + 16 * \i(\frame)
    .endr
.endm

.macro load_words frame
    mov 0(\frame), %rdi
    mov 8(\frame), %rsi
    mov 16(\frame), %rdx
    mov 24(\frame), %rcx
    mov 32(\frame), %r8
    mov 40(\frame), %r9
    mov FRAME_RAX(\frame), %rax
.endm

.macro load_arguments frame
    load_words \frame
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    movaps FRAME_FLOATS + 16 * \i(\frame), %xmm\i
    .endr
.endm

.macro load_result frame
    mov FRAME_RESULT(\frame), %rax
    mov FRAME_RESULT + 8(\frame), %rdx
    movaps FRAME_RESULT + 16(\frame), %xmm0
    movaps FRAME_RESULT + 32(\frame), %xmm1
.endm

    .text

function arch_enter
    mov (%rsp), %r10
    push_frame_pointer 16
    sub $FRAME_SIZE, %rsp
    and $-16, %rsp
    store_arguments %rsp
    mov %r10, FRAME_CALLER(%rsp)
    lea 16(%rbp), %rax
    mov %rax, FRAME_STACK(%rsp)
    mov %r11, %rdi
    mov %rsp, %rsi
    call *BINDING_HANDLER(%rdi)
    mov %rax, %r11
    test %rax, %rax
    jnz 2f
    load_result %rsp
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
2:  .cfi_restore_state
    load_arguments %rsp
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    jmp *%r11
end arch_enter

function arch_pass_on
    jmp *BINDING_REAL(%r11)
end arch_pass_on

function arch_call
    push_frame_pointer 16
    push %rbx
    .cfi_offset %rbx, -24
    push %rbx
    mov %rdi, %r11
    mov %rsi, %rbx
    sub $6, %rdx
    jle 3f
    mov FRAME_STACK(%rbx), %rsi
    test $1, %dl
    jz 1f
    push %rax
1:  push -8(%rsi, %rdx, 8)
    dec %rdx
    jnz 1b
3:  load_arguments %rbx
    call *%r11
    mov %rax, FRAME_RESULT(%rbx)
    mov %rdx, FRAME_RESULT + 8(%rbx)
    movaps %xmm0, FRAME_RESULT + 16(%rbx)
    movaps %xmm1, FRAME_RESULT + 32(%rbx)
    mov -8(%rbp), %rbx
    leave
    .cfi_def_cfa %rsp, 8
    ret
end arch_call

// Where a detour leads, with its binding pushed. A compiler that can see a function keeps values
// in the registers which that function leaves alone, so this entry must leave them all alone.
function arch_enter_from_detour
    .cfi_def_cfa_offset 16
    push_frame_pointer 24
    push %r10
    push %r11
    push %rbx
    .cfi_offset %rbx, -48
    sub $FRAME_SIZE, %rsp
    and $-64, %rsp
    mov %rsp, %rbx
    store_arguments %rbx
    mov 16(%rbp), %rax
    mov %rax, FRAME_CALLER(%rbx)
    lea 24(%rbp), %rax
    mov %rax, FRAME_STACK(%rbx)

    sub detour_state_size(%rip), %rsp
    xor %edx, %edx
    mov detour_state_mask(%rip), %eax
    test %eax, %eax
    jz 1f
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    mov %rdx, 512 + 8 * \i(%rsp)
    .endr
    xsave (%rsp)
    jmp 2f
1:  fxsave (%rsp)

2:  mov 8(%rbp), %rdi
    mov %rbx, %rsi
    mov %rsp, %rdx
    call detour_handle

    xor %edx, %edx
    mov detour_state_mask(%rip), %eax
    test %eax, %eax
    jz 3f
    xrstor (%rsp)
    jmp 4f
3:  fxrstor (%rsp)
4:  load_words %rbx
    mov FRAME_RESULT(%rbx), %rax
    mov FRAME_RESULT + 8(%rbx), %rdx
    mov -8(%rbp), %r10
    mov -16(%rbp), %r11
    mov -24(%rbp), %rbx
    leave
    .cfi_def_cfa %rsp, 16
    .cfi_restore %rbp
    .cfi_restore %rbx
    add $8, %rsp
    .cfi_def_cfa_offset 8
    ret
end arch_enter_from_detour

// In a section of their own, so that the pages of unused stubs are never touched.
    .section .text.stubs, "ax", @progbits
function arch_stubs
    .set offset, 0
    .rept STUB_COUNT
    lea bindings + offset(%rip), %r11
    jmp *(%r11)
    .fill STUB_SIZE - 10, 1, 0xcc
    .set offset, offset + BINDING_SIZE
    .endr
end arch_stubs

    .section .note.GNU-stack, "", @progbits
