#include "interpose/backends/mkl/mkl.h"

bool is_alias_of(const char *name, const char *stem) {
    if (!starts_with(name, stem))
        return false;
    name += strlen(stem);
    name += starts_with(name, "_64") ? strlen("_64") : 0;
    return !name[strspn(name, "_")];
}

static const struct object *library; // that is being scanned, if it is one of MKL's

static void note_found(struct object *object) {
    library = starts_with(object->soname, "libmkl_") ? object : NULL;
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if ((name[0] | 0x20) == 'm')
        return (name[1] | 0x20) == 'k' &&
               (sparse_claim(object, name, hook) || jit_claim(object, name, hook) ||
                small_claim(object, name, hook));
    if ((name[0] | 0x20) == 'd' && (name[1] | 0x20) == 'f')
        return dfti_claim(object, name, hook);
    // OpenBLAS has an sgemm_direct too, with other arguments. A program may hold either.
    return (object == library || (object->is_executable && !starts_with(name, "sgemm_"))) &&
           small_claim(object, name, hook);
}

const struct backend mkl_backend = {.name = "MKL",
                                    .is_incidental = true,
                                    .initials = "mMDsdcz",
                                    .claim = claim,
                                    .found = note_found};
