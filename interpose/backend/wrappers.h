// The hot path of interpose/charge/quick.h, for functions whose arguments all lie in registers.
#pragma once

#define WRAPPER_WORDS 6

#ifndef __ASSEMBLER__
void wrapper_by_value(void);     // its key is the first word
void wrapper_by_reference(void); // the word that that points to
void wrapper_by_binding(void);   // the address of the binding
#endif
