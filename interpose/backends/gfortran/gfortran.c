// Fortran's MATMUL, which gfortran leaves to its run-time library unless it writes the loops out.
#include "interpose/backend/backend.h"
#include "interpose/backend/layers.h"
#include "interpose/join/wake.h"

#define PREFIX "_gfortran_matmul_"
// The result, two factors, and three that say whether to call a BLAS.
#define MATMUL_WORDS 6

// As in libgfortran.h, from GCC 8 on.
struct descriptor {
    void *elements;
    size_t offset;
    size_t element_size;
    int version;
    signed char rank;
    signed char type;
    short attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

static const struct fortran_type {
    const char *suffix;
    const char *name;
    size_t size;
} types[] = {
    {"r4", "float32", 4},      {"r8", "float64", 8},      {"r10", "float128", 16},
    {"r16", "float128", 16},   {"c4", "complex64", 8},    {"c8", "complex128", 16},
    {"c10", "complex256", 32}, {"c16", "complex256", 32}, {"i1", "int8", 1},
    {"i2", "int16", 2},        {"i4", "int32", 4},        {"i8", "int64", 8},
    {"i16", "int128", 16},     {"m1", "uint8", 1},        {"m2", "uint16", 2},
    {"m4", "uint32", 4},       {"m8", "uint64", 8},       {"m16", "uint128", 16},
};

static bool is_known(const struct descriptor *array, const struct fortran_type *type) {
    return array->element_size == type->size && !array->version &&
           (array->rank == 1 || array->rank == 2);
}

static int64_t extent(const struct descriptor *array, int dimension) {
    return array->dimensions[dimension].upper - array->dimensions[dimension].lower + 1;
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    static const struct blind_spot unknown = {
        "The MATMUL of a gfortran that flopspy does not recognise",
        "Use gfortran 8 or later, or compile with -fexternal-blas."};
    const struct fortran_type *type = binding->hook.data;
    const struct descriptor *a = frame_pointer(frame, 1), *b = frame_pointer(frame, 2);
    if (!is_known(a, type) || !is_known(b, type))
        return cannot_price(&unknown);
    struct product product = {1, a->rank == 2 ? extent(a, 0) : 1, b->rank == 2 ? extent(b, 1) : 1,
                              extent(b, 0)};
    if (product.m <= 0 || product.n <= 0 || product.k <= 0)
        return ANSWER_NO_WORK;
    describe_product(operation, "matmul", product);
    describe_type(operation, type->name);
    allow_hot_path(operation);
    return ANSWER_COUNT;
}

// Every Fortran program loads the library, so it takes a call to wake a quiet process.
static void *on_matmul(struct binding *binding, struct call_frame *frame) {
    if (!run.chain.depth) {
        KEEP_ERRNO();
        wake_now();
    }
    return backend_handle_often(binding, frame, describe, FAILS_BY_HANDLER);
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[1] != 'g' || !starts_with(name, PREFIX))
        return false;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(name + strlen(PREFIX), types[i].suffix) == 0) {
            *hook = (struct hook){.handle = on_matmul,
                                  .data = &types[i],
                                  .words = MATMUL_WORDS,
                                  .is_math = object->is_executable};
            return true;
        }
    }
    return false;
}

const struct backend gfortran_backend = {
    .name = "gfortran's MATMUL", .is_incidental = true, .initials = "_", .claim = claim};
