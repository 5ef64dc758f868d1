// PETSc's sparse products and solves, and the operations on vectors that it does not leave to the
// BLAS. It exports no kernel, but calls its own public functions, and those tell an object's sizes.
#include "interpose/backend/claims.h"
#include "interpose/backend/layers.h"
#include "interpose/backends/petsc/check.h"

// More than any of them takes, even with complex scalars that spill onto the stack.
#define MOST_WORDS 16

// As in petscsystypes.h and petscmat.h.
enum { PETSC_DOUBLE = 1, PETSC_COMPLEX = 2, PETSC_FLOAT = 7, MAT_LOCAL = 1 };
enum { SOR_FORWARD = 1 | 4, SOR_BACKWARD = 2 | 8, SOR_ZERO_GUESS = 16, SOR_EISENSTAT = 32 };
struct matrix_info {
    double block_size, allocated, used, others[29];
};

static const struct blind_spot unknown = {
    "A PETSc that flopspy does not recognise",
    "Use PETSc 3 as one shared library, and the newest flopspy."};

// True if the function is there and succeeds. PETSc's integers may have 32 or 64 bits, so they are
// read into 64 that were zero.
#define ASK(name, ...) \
    ({ \
        int (*function)(const void *, ...) = LIBRARY_FUNCTION(binding->object, name); \
        function &&function(__VA_ARGS__) == 0; \
    })

// NULL if this PETSc is not known.
static const char *scalar_type(const struct binding *binding) {
    _Atomic uint8_t *known = (_Atomic uint8_t *)binding->hook.state;
    static const char *const types[] = {NULL,         "float32",  "complex64", "float64",
                                        "complex128", "float128", "complex256"};
    int64_t major = 0;
    int scalar = 0, real = 0, is_found = 0;
    if (!*known && ASK("PetscGetVersionNumber", &major, NULL, NULL, NULL) && major == 3 &&
        ASK("PetscDataTypeFromString", "scalar", &scalar, &is_found) &&
        ASK("PetscDataTypeFromString", "real", &real, &is_found) && real)
        *known = (real == PETSC_FLOAT    ? 1
                  : real == PETSC_DOUBLE ? 3
                                         : 5) +
                 (scalar == PETSC_COMPLEX);
    return types[*known];
}

// Other types are made of these, or call another library: shell, nest, dense, a direct solver's
// factor, or one on a GPU. Some of them raise an error if they are asked for their entries.
static bool is_own_sparse(const char *type) {
    static const char *const formats[] = {"aij",    "baij",    "sbaij",  "sell",   "aijperm",
                                          "aijcrl", "aijsell", "aijmkl", "baijmkl"};
    if (!type || (!starts_with(type, "seq") && !starts_with(type, "mpi")))
        return false;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(type + strlen("seq"), formats[i]) == 0)
            return true;
    return false;
}

// In halves of a product. A backward sweep uses the sums of the forward one, and zeros need none.
static int64_t sweeps_of_sor(const struct call_frame *frame) {
    int32_t flags = (int32_t)frame_word(frame, 2);
    int64_t iterations = (int64_t)(int32_t)frame_word(frame, 3) * (int32_t)frame_word(frame, 4);
    if (flags >= SOR_EISENSTAT)
        return flags & SOR_EISENSTAT ? 2 : 1;
    return iterations * (flags & SOR_FORWARD && flags & SOR_BACKWARD ? 3 : 2) -
           !!(flags & SOR_ZERO_GUESS);
}

// Each rank counts its own rows.
static enum answer describe_matrix(const struct binding *binding, const struct call_frame *frame,
                                   struct operation *operation) {
    KEEP_ERRNO();
    const struct entry_point *entry = entry_point_of(binding);
    const void *matrix = frame_pointer(frame, 0);
    const char *scalar = scalar_type(binding), *type = NULL;
    int is_assembled = 0;
    int64_t rows = 0, columns = 0;
    struct matrix_info info;
    if (!scalar)
        return cannot_price(&unknown);
    if (!matrix || !ASK("MatGetType", matrix, &type) || !is_own_sparse(type) ||
        !ASK("MatAssembled", matrix, &is_assembled) || !is_assembled)
        return ANSWER_PASS_ON;
    if (!ASK("MatGetLocalSize", matrix, &rows, &columns) ||
        !ASK("MatGetInfo", matrix, MAT_LOCAL, &info))
        return cannot_price(&unknown);
    int64_t entries = (int64_t)info.used;
    if (strstr(type, "sbaij") && entries) {
        // It holds one triangle, and whole blocks on the diagonal.
        int64_t block = 0;
        entries = 2 * entries - rows * (ASK("MatGetBlockSize", matrix, &block) ? block : 1);
    }
    bool is_transposed = strstr(entry->name, "Transpose");
    describe_sparse(
        operation, entry->data,
        (struct product){1, is_transposed ? columns : rows, 1, is_transposed ? rows : columns},
        entries, 1);
    if (strcmp(operation->routine, "sor") == 0) {
        int64_t halves = sweeps_of_sor(frame);
        operation->flops = halves > 0 ? flops_multiply(operation->flops / 2, (flops_t)halves) : 0;
        operation->accuracy = ACCURACY_ESTIMATE;
    }
    describe_type(operation, scalar);
    allow_hot_path(operation);
    return ANSWER_COUNT;
}

// For each element, and for each of several vectors if it takes their number as its second word.
struct vector_work {
    uint8_t multiplications, additions;
    uint8_t vectors; // that are read or written; with several, besides those
    bool has_several;
};

static enum answer describe_vectors(const struct binding *binding, const struct call_frame *frame,
                                    struct operation *operation) {
    KEEP_ERRNO();
    const struct entry_point *entry = entry_point_of(binding);
    const struct vector_work *work = entry->data;
    const void *vector = frame_pointer(frame, 0);
    const char *scalar = scalar_type(binding), *type = NULL;
    int64_t length = 0, several = work->has_several ? (int32_t)frame_word(frame, 1) : 1;
    if (!scalar)
        return cannot_price(&unknown);
    if (!vector || several <= 0 || !ASK("VecGetType", vector, &type) || !type ||
        (strcmp(type, "seq") != 0 && strcmp(type, "mpi") != 0) ||
        !ASK("VecGetLocalSize", vector, &length))
        return ANSWER_PASS_ON;
    int each = *scalar == 'c' ? 6 * work->multiplications + 2 * work->additions
                              : work->multiplications + work->additions;
    operation->routine = entry->name;
    operation->type = scalar;
    operation->flops = (flops_t)length * (flops_t)several * (flops_t)each;
    operation->bulk = operation->flops * MEMORY_BOUND_BULK;
    describe_sizes(operation, "n=%d vectors=%d", length,
                   work->vectors + (work->has_several ? several : 0));
    allow_hot_path(operation);
    return ANSWER_COUNT;
}

// PETSc does not log this work in every format. It is at least the square of each row's entries.
static void *on_cholesky(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    arch_call(binding->real, frame, binding->hook.words);
    KEEP_ERRNO();
    const void *factor = frame_pointer(frame, 0);
    const char *type = NULL;
    int64_t rows = 0, columns = 0;
    struct matrix_info info;
    if (!(int)frame->result[0] && ASK("MatGetType", factor, &type) && is_own_sparse(type) &&
        ASK("MatGetLocalSize", factor, &rows, &columns) && rows &&
        ASK("MatGetInfo", factor, MAT_LOCAL, &info))
        note_unlogged_work((uint64_t)info.used / (uint64_t)rows * (uint64_t)info.used);
    return NULL;
}

#define OF_MATRIX(name, routine) {name, MOST_WORDS, describe_matrix, FAILS_BY_STATUS, routine}
#define OF_VECTORS(name, ...) \
    { \
        name, MOST_WORDS, describe_vectors, FAILS_BY_STATUS, &(const struct vector_work) { \
            __VA_ARGS__ \
        } \
    }
#define COMPOSITE(name, handler) {name, MOST_WORDS, .handle = (handler)}

static const struct entry_point entry_points[] = {
    OF_MATRIX("MatMult", "spmv"),
    OF_MATRIX("MatMultAdd", "spmv"),
    OF_MATRIX("MatMultTranspose", "spmv"),
    OF_MATRIX("MatMultTransposeAdd", "spmv"),
    OF_MATRIX("MatMultHermitianTranspose", "spmv"),
    OF_MATRIX("MatMultHermitianTransposeAdd", "spmv"),
    OF_MATRIX("MatSolve", "spsv"),
    OF_MATRIX("MatSolveAdd", "spsv"),
    OF_MATRIX("MatSolveTranspose", "spsv"),
    OF_MATRIX("MatSOR", "sor"),
    OF_VECTORS("VecMDot", 1, 1, 1, true),
    OF_VECTORS("VecMTDot", 1, 1, 1, true),
    OF_VECTORS("VecMAXPY", 1, 1, 2, true),
    OF_VECTORS("VecMAXPBY", 1, 1, 2, true),
    OF_VECTORS("VecAYPX", 1, 1, 3),
    OF_VECTORS("VecWAXPY", 1, 1, 3),
    OF_VECTORS("VecAXPBY", 2, 1, 3),
    OF_VECTORS("VecAXPBYPCZ", 3, 2, 4),
    OF_VECTORS("VecDotNorm2", 2, 2, 2),
    COMPOSITE("KSPSetUp", on_composite),
    COMPOSITE("PCSetUp", on_composite),
    COMPOSITE("MatLUFactorNumeric", on_composite),
    COMPOSITE("MatCholeskyFactorNumeric", on_cholesky),
    COMPOSITE("MatProductNumeric", on_composite_then_judge),
    COMPOSITE("MatMatSolve", on_composite_then_judge),
    COMPOSITE("KSPSolve", on_composite_then_judge),
    COMPOSITE("KSPMatSolve", on_composite_then_judge),
    COMPOSITE("PetscFinalize", on_composite_then_judge),
    {0},
};

static const struct object *library; // that is being scanned, if it is PETSc

static void note_found(struct object *object) {
    library = starts_with(object->soname, "lib") && strstr(object->soname, "petsc") ? object : NULL;
}

// Anybody may have a function called MatMult.
static bool claim(struct object *object, const char *name, struct hook *hook) {
    return object == library && entry_point_claim(entry_points, name, hook);
}

const struct backend petsc_backend = {.name = "PETSc",
                                      .is_incidental = true,
                                      .initials = "KMPV",
                                      .claim = claim,
                                      .found = note_found};
