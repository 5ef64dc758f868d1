// SciPy's products of a sparse and a dense array. Each takes sizes, then the sparse one's arrays,
// and last the dense one and the result.
#include "interpose/backend/layers.h"
#include "interpose/backends/numpy/routines.h"

// Places of arguments. A product with a vector has no width.
enum { WIDTH, INDEX, BLOCK };

static const struct blind_spot of_two_sparse = {
    "A product of two sparse matrices",
    "Its work depends on where their entries lie. " LOWER_BOUND};

static const struct array *indices_in(const void *object) {
    const struct array *array = array_of(object);
    enum array_type type = array ? array_type(array) : TYPE_BOOL;
    return (type == TYPE_INT32 || type == TYPE_INT64 || type == TYPE_LONG_LONG) && array->rank == 1
               ? array
               : NULL;
}

static int64_t index_at(const struct array *array, int64_t position) {
    const char *at = array->data + position * array->strides[0];
    int32_t narrow;
    int64_t wide;
    return array_type(array) == TYPE_INT32 ? *(int32_t *)memcpy(&narrow, at, sizeof narrow)
                                           : *(int64_t *)memcpy(&wide, at, sizeof wide);
}

// Each returns the number of entries, or -1.

static int64_t compressed_entries(struct python_call call, const int8_t *places) {
    const struct array *starts = indices_in(argument_at(call, places[INDEX]));
    int64_t height = 1, width = 1;
    if (!starts || !starts->sizes[0] ||
        (places[BLOCK] && !(integer_read(argument_at(call, places[BLOCK]), &height) &&
                            integer_read(argument_at(call, places[BLOCK] + 1), &width))))
        return -1;
    return (index_at(starts, starts->sizes[0] - 1) - index_at(starts, 0)) * height * width;
}

static int64_t listed_entries(struct python_call call) {
    int64_t entries = -1;
    integer_read(argument_at(call, 0), &entries);
    return entries;
}

// A diagonal's padding is no entry.
static int64_t diagonal_entries(struct python_call call, const int8_t *places) {
    const struct array *offsets = indices_in(argument_at(call, places[INDEX]));
    int64_t rows, columns, length, entries = 0;
    if (!offsets || !integer_read(argument_at(call, 0), &rows) ||
        !integer_read(argument_at(call, 1), &columns) ||
        !integer_read(argument_at(call, 3), &length))
        return -1;
    columns = length < columns ? length : columns;
    for (int64_t i = 0; i < offsets->sizes[0]; i++) {
        int64_t offset = index_at(offsets, i);
        int64_t first = offset > 0 ? offset : 0,
                end = rows + offset < columns ? rows + offset : columns;
        entries += end > first ? end - first : 0;
    }
    return entries;
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    const struct python_routine *row = routine_of(binding);
    struct python_call call = python_call_of(binding, frame);
    const struct array *dense = array_of(argument_at(call, call.count - 2));
    const struct array *result = array_of(argument_at(call, call.count - 1));
    int64_t width = 1;
    int64_t entries = !row->places[INDEX]   ? listed_entries(call)
                      : row->name[0] == 'd' ? diagonal_entries(call, row->places)
                                            : compressed_entries(call, row->places);
    if (!dense || !result || entries < 0 ||
        (row->places[WIDTH] && !integer_read(argument_at(call, row->places[WIDTH]), &width)))
        return cannot_price(&unseen_sparse);
    if (width <= 0 || !type_name(array_type(result)))
        return ANSWER_PASS_ON;
    describe_sparse(
        operation, row->places[WIDTH] ? "spmm" : "spmv",
        (struct product){1, array_elements(result) / width, width, array_elements(dense) / width},
        entries, width);
    describe_type(operation, type_name(array_type(result)));
    return count_from_python(operation);
}

#define PRODUCT(name, ...) \
    { \
        name, FUNCTION, describe, .places = { __VA_ARGS__ } \
    }

const struct python_routine sparse_routines[] = {
    PRODUCT("csr_matvec", [INDEX] = 2),
    PRODUCT("csc_matvec", [INDEX] = 2),
    PRODUCT("csr_matvecs", [WIDTH] = 2, [INDEX] = 3),
    PRODUCT("csc_matvecs", [WIDTH] = 2, [INDEX] = 3),
    PRODUCT("bsr_matvec", [INDEX] = 4, [BLOCK] = 2),
    PRODUCT("bsr_matvecs", [WIDTH] = 2, [INDEX] = 5, [BLOCK] = 3),
    PRODUCT("dia_matvec", [INDEX] = 4),
    PRODUCT("dia_matvecs", [WIDTH] = 6, [INDEX] = 4),
    PRODUCT("coo_matvec", 0),
    PRODUCT("coo_matvec_nd", 0),
    PRODUCT("coo_matmat_dense", [WIDTH] = 1),
    PRODUCT("coo_matmat_dense_nd", [WIDTH] = 2),
    {"csr_matmat", .spot = &of_two_sparse},
    {"csc_matmat", .spot = &of_two_sparse},
    {"bsr_matmat", .spot = &of_two_sparse},
    {"dia_matmat", .spot = &of_two_sparse},
    {0},
};

// places[0] is that of the number of rows.
static void *on_superlu(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    int64_t rows = 0;
    integer_read(argument_at(python_call_of(binding, frame), routine_of(binding)->places[0]),
                 &rows);
    warn_unless_it_counts(binding, frame, (uint64_t)(rows > 0 ? rows : 1) * LEAST_FLOPS_OF_A_ROW,
                          &unseen_sparse);
    return NULL;
}

const struct python_routine superlu_routines[] = {
    {"gssv", .handle = on_superlu},
    {"gstrf", .handle = on_superlu},
    {"gstrs", .places = {1}, .handle = on_superlu},
    {0},
};
