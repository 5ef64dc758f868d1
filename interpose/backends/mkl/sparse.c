// MKL's sparse BLAS. A matrix is a handle, which gives its arrays out on request.
#include <strings.h>

#include "interpose/backend/handles.h"
#include "interpose/backend/layers.h"
#include "interpose/backends/mkl/mkl.h"

// As in mkl_spblas.h.
enum { NON_TRANSPOSE = 10, FILL_LOWER = 40, DIAGONAL_IS_UNIT = 51 };
enum { GENERAL = 20, SYMMETRIC, HERMITIAN, TRIANGULAR, DIAGONAL };
struct view {
    int32_t type, fill, diagonal;
};

#define MOST_WORDS 12

enum { STATE_TYPE, STATE_IS_FORTRAN, STATE_SAYS_64 };

static const struct sparse_routine {
    const char *name;
    const char *routine; // NULL if it has no price
    bool has_columns;
} sparse_routines[] = {
    {"mv", "spmv"},
    {"dotmv", "spmv"},
    {"mm", "spmm", true},
    {"trsv", "spsv"},
    {"trsm", "spsm", true},
    {"symgs"},
    {"symgs_mv"},
    {"sorv"},
    {"lu_smoother"},
    {"spmmd"},
    {"syrkd"},
    {"syprd"},
    {"qr"},
    {"qr_factorize"},
    {"qr_solve"},
    {"ev"},
    {"gv"},
    {"svd"},
};

// In blocks. Its integers have the width that MKL was linked for, or 64 bits if it is asked so.
struct matrix {
    int base;
    int64_t rows, columns, block, count;
    const void *starts,
        *ends; // of the rows or the columns. Coordinates have their rows as `starts`.
    const void *indices;
    bool is_wide, is_by_columns;
};

struct census {
    int64_t rows, columns, stored;
    bool has_triangles;
    int64_t lower, upper, diagonal;
};

static struct handle_table censuses = {.value_size = sizeof(struct census)};

static void *exporter(const struct binding *binding, const char *format) {
    char name[] = "mkl_sparse_?_export_???_64";
    name[strlen("mkl_sparse_")] = (char)binding->hook.state[STATE_TYPE];
    memcpy(name + strlen("mkl_sparse_?_export_"), format, strlen("???"));
    name[sizeof name - sizeof "_64"] = binding->hook.state[STATE_SAYS_64] ? '_' : '\0';
    return object_function(binding->object, name);
}

static bool export(const struct binding *binding, const void *handle, struct matrix *m) {
    typedef int compressed(const void *, int *, int64_t *, int64_t *, const void **, const void **,
                           const void **, void **);
    typedef int blocked(const void *, int *, int *, int64_t *, int64_t *, int64_t *, const void **,
                        const void **, const void **, void **);
    typedef int listed(const void *, int *, int64_t *, int64_t *, int64_t *, const void **,
                       const void **, void **);
    // A 32-bit integer leaves the upper half of `rows` as it is.
    *m = (struct matrix){.rows = -1, .block = 1};
    void *values, *function;
    int layout;
    bool is_exported =
        ((function = exporter(binding, "csr")) &&
         !((compressed *)function)(handle, &m->base, &m->rows, &m->columns, &m->starts, &m->ends,
                                   &m->indices, &values)) ||
        ((function = exporter(binding, "bsr")) &&
         !((blocked *)function)(handle, &m->base, &layout, &m->rows, &m->columns, &m->block,
                                &m->starts, &m->ends, &m->indices, &values)) ||
        (m->is_by_columns =
             (function = exporter(binding, "csc")) &&
             !((compressed *)function)(handle, &m->base, &m->rows, &m->columns, &m->starts,
                                       &m->ends, &m->indices, &values)) ||
        ((function = exporter(binding, "coo")) &&
         !((listed *)function)(handle, &m->base, &m->rows, &m->columns, &m->count, &m->starts,
                               &m->indices, &values));
    m->is_wide = m->rows >= 0;
    m->rows = m->is_wide ? m->rows : (int32_t)m->rows;
    return is_exported && m->starts && m->indices;
}

static int64_t index_at(const struct matrix *matrix, const void *array, int64_t i) {
    return (matrix->is_wide ? ((const int64_t *)array)[i] : ((const int32_t *)array)[i]) -
           matrix->base;
}

static void place_block(const struct matrix *matrix, int64_t outer, int64_t inner,
                        struct census *census) {
    int64_t whole = matrix->block * matrix->block;
    if (outer == inner) {
        census->diagonal += matrix->block;
        census->lower += (whole - matrix->block) / 2;
        census->upper += (whole - matrix->block) / 2;
    } else {
        *((outer > inner) != matrix->is_by_columns ? &census->lower : &census->upper) += whole;
    }
}

static struct census take_census(const struct matrix *m, bool with_triangles) {
    struct census census = {m->rows * m->block, m->columns * m->block, m->count, with_triangles};
    for (int64_t i = 0; with_triangles && i < m->count; i++)
        place_block(m, index_at(m, m->starts, i), index_at(m, m->indices, i), &census);
    for (int64_t outer = 0; m->ends && outer < (m->is_by_columns ? m->columns : m->rows); outer++) {
        int64_t start = index_at(m, m->starts, outer), end = index_at(m, m->ends, outer);
        census.stored += (end - start) * m->block * m->block;
        for (int64_t i = start; with_triangles && i < end; i++)
            place_block(m, outer, index_at(m, m->indices, i), &census);
    }
    return census;
}

static bool recall(const void *handle, struct census *census) {
    HOLD_BRIEF_LOCK();
    const struct census *known = handle_find(&censuses, handle);
    if (known)
        *census = *known;
    return known;
}

// A matrix keeps its pattern for life, so that is read once.
static bool census_of(const struct binding *binding, const void *handle, bool with_triangles,
                      struct census *census) {
    KEEP_ERRNO();
    struct matrix matrix;
    if (recall(handle, census) && census->has_triangles >= with_triangles)
        return true;
    if (!export(binding, handle, &matrix))
        return false;
    *census = take_census(&matrix, with_triangles);
    HOLD_BRIEF_LOCK();
    struct census *kept = handle_add(&censuses, handle);
    if (kept)
        *kept = *census;
    return true;
}

// Those that are stored in the part that is used, and those that symmetry or a unit diagonal imply.
static int64_t entries_in(const struct census *census, struct view view) {
    int64_t diagonal = view.diagonal == DIAGONAL_IS_UNIT ? census->rows : census->diagonal;
    int64_t triangle = view.fill == FILL_LOWER ? census->lower : census->upper;
    return view.type == GENERAL      ? census->stored
           : view.type == DIAGONAL   ? diagonal
           : view.type == TRIANGULAR ? diagonal + triangle
                                     : diagonal + 2 * triangle;
}

// In C the words are the operation, the matrix, two of the view, a layout, x and the columns.
// Fortran has alpha after the operation, and passes all by reference.
static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    const struct sparse_routine *row = binding->hook.data;
    bool is_fortran = binding->hook.state[STATE_IS_FORTRAN];
    int32_t transpose =
        is_fortran ? *(int32_t *)frame_pointer(frame, 0) : (int32_t)frame_word(frame, 0);
    const void *handle = is_fortran ? *(void **)frame_pointer(frame, 2) : frame_pointer(frame, 1);
    struct view view;
    memcpy(&view, is_fortran ? frame_pointer(frame, 3) : &frame->registers[2], sizeof view);
    int32_t width = !row->has_columns ? 1
                    : is_fortran      ? *(int32_t *)frame_pointer(frame, 6)
                                      : (int32_t)frame_word(frame, 6);
    if (!handle || width <= 0 || view.type < GENERAL)
        return ANSWER_NO_WORK;
    struct census census;
    if (view.type > DIAGONAL || !census_of(binding, handle, view.type != GENERAL, &census))
        return cannot_price(&unseen_sparse);
    bool is_plain = transpose == NON_TRANSPOSE;
    describe_sparse(operation, row->routine,
                    (struct product){1, is_plain ? census.rows : census.columns, width,
                                     is_plain ? census.columns : census.rows},
                    entries_in(&census, view), width);
    uint8_t type = binding->hook.state[STATE_TYPE];
    describe_type(operation, type == 's'   ? "float32"
                             : type == 'd' ? "float64"
                             : type == 'c' ? "complex64"
                                           : "complex128");
    allow_hot_path(operation);
    return ANSWER_COUNT;
}

static void *on_product(struct binding *binding, struct call_frame *frame) {
    return backend_handle_often(binding, frame, describe, FAILS_BY_STATUS);
}

static void *on_destroy(struct binding *binding, struct call_frame *frame) {
    void *const *word = frame_pointer(frame, 0);
    HOLD_BRIEF_LOCK();
    handle_remove(&censuses, binding->hook.state[STATE_IS_FORTRAN] ? *word : word);
    return binding->real;
}

bool sparse_claim(struct object *object, const char *name, struct hook *hook) {
    static const char *const of_two_sparse[] = {"spmm", "sp2m", "syrk", "sypr"};
    char rest[sizeof "?_qr_factorize_64"];
    if ((name[2] | 0x20) != 'l' || strncasecmp(name, "mkl_sparse_", strlen("mkl_sparse_")) != 0 ||
        strlen(name) >= strlen("mkl_sparse_") + sizeof rest)
        return false;
    for (size_t i = 0; i == 0 || rest[i - 1]; i++) {
        char letter = name[strlen("mkl_sparse_") + i];
        rest[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter);
    }
    *hook = (struct hook){.words = MOST_WORDS,
                          .state = {(uint8_t)*rest, *name == 'M', strstr(rest, "_64") != NULL}};
    if (is_alias_of(rest, "destroy")) {
        hook->handle = on_destroy;
        return true;
    }
    const struct sparse_routine *row = NULL;
    for (size_t i = 0;
         *rest && rest[1] == '_' && i < sizeof sparse_routines / sizeof *sparse_routines; i++)
        row = is_alias_of(rest + 2, sparse_routines[i].name) ? &sparse_routines[i] : row;
    bool computes = row;
    for (size_t i = 0; i < sizeof of_two_sparse / sizeof *of_two_sparse; i++)
        computes |= is_alias_of(rest, of_two_sparse[i]);
    // The linker takes from a static library only what the program uses, and so no exporter.
    if (computes && object->is_executable)
        blind_spot_warn_for_good(&unseen_sparse);
    if (!computes || object->is_executable)
        return false;
    if (!row || !row->routine)
        return tripwire_hook(&unseen_sparse, hook);
    hook->handle = on_product;
    hook->data = row;
    hook->is_math = true;
    return true;
}
