// The loaded libraries that can tell something of a BLAS, and which of them does another's work.
//
// The library that is called often only passes the call on: Debian's libblas.so.3, a LAPACK, MKL's
// libmkl_rt, FlexiBLAS or libblastrampoline. Its engine is the one with the kernels and threads. A
// scan notes where each library has the functions that answer, so that a counted call needs no
// look-up. Nothing is called until then.
#pragma once

#include "interpose/bind/object.h"
#include "interpose/charge/operation.h"

enum export {
    OPENBLAS_CONFIG,
    OPENBLAS_CORE,
    OPENBLAS_PARALLEL,
    OPENBLAS_THREADS, // a variable
    MKL_VERSION_TEXT,
    MKL_VERSION,
    MKL_BRANCH,
    MKL_THREADS,
    MKL_DOMAIN_THREADS,
    BLIS_VERSION,
    BLIS_KERNEL_ID,
    BLIS_KERNEL_NAME,
    BLIS_HAS_THREADS,
    BLIS_THREADS,
    BLIS_FIRST_WAYS, // one for each of its five loops
    BLIS_LAST_WAYS = BLIS_FIRST_WAYS + 4,
    FLEXIBLAS_BACKEND,
    TRAMPOLINE_FORWARD,
    LAPACK_VERSION,
    OPENMP_THREADS,
    OPENMP_IN_PARALLEL,
    BLAS_PRODUCT,
    EXPORT_COUNT
};

enum family {
    FAMILY_NONE, // it has no kernels of its own, or none that are known
    FAMILY_OPENBLAS,
    FAMILY_MKL,
    FAMILY_BLIS,
    FAMILY_MUTE_BLIS, // exports only the BLAS
    FAMILY_REFERENCE,
    FAMILY_OPENMP,
};

struct roster_entry {
    const struct object *_Atomic object; // NULL if the entry is free
    void *exports[EXPORT_COUNT];
    enum family family;
    uintptr_t core; // an address in the OpenBLAS that it is a shim for
    // The library that it last passed calls to. Its engine stays loaded as long as that does.
    struct roster_entry *_Atomic below;

    // What inquiry.c has learnt.
    struct roster_entry *_Atomic engine;
    _Atomic unsigned generation; // of the roster, when that was found
    const struct library_build *_Atomic build;
    const struct roster_entry *_Atomic openmp;
    _Atomic uint8_t openmp_searches;
    _Atomic uint32_t last_threads;
    const _Atomic uint32_t *_Atomic settled_threads; // where a small call may simply read them
};

// An object stays in the roster from its unloading until the next scan.
static inline bool roster_is_loaded(const struct roster_entry *entry) {
    const struct object *object = entry->object;
    return object && !object->was_unloaded;
}

// Changes whenever the roster does, and is never zero.
extern _Atomic unsigned roster_generation;

// For a scan. NULL if the object has nothing to tell, or there is no room.
struct roster_entry *roster_add(const struct object *object, const struct elf_file *file);
void roster_remove(const struct object *object);

// These two are for a library that is being called. NULL if it is not certain.
struct roster_entry *roster_engine_of(struct roster_entry *library);
const struct roster_entry *roster_openmp_of(const struct roster_entry *engine);

// Leaves `name` alone unless the library is FlexiBLAS.
void roster_flexiblas_backend(const struct roster_entry *library, char *name, size_t size);
