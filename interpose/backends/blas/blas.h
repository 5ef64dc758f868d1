// BLAS and LAPACK, through their Fortran, CBLAS and LAPACKE interfaces.
#pragma once

#include "interpose/bind/bind.h"

claimer blas_claim;

// Whether the address is in Julia's libblastrampoline.
bool blas_trampoline_contains(uintptr_t address);
void blas_notice(const struct object *object);
void blas_note_unloaded(const struct object *object);

// Such as "OpenBLAS".
const char *blas_library_name(const struct object *object);

// If the object does BLAS work that cannot be caught, the rest of a sentence that begins with its
// path and says so. Otherwise NULL.
const char *blas_hidden_in(const struct object *object, const struct elf_file *file);

// Whether the file names any routine.
bool blas_is_imported_by(const struct elf_file *file);
