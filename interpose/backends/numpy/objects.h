// Reading Python's and NumPy's objects, with the GIL. None of these leaves an exception set.
#pragma once

#include "interpose/backend/backend.h"
#include "interpose/backend/einsum.h"
#include "interpose/site/python/python.h"

// Calls a function of CPython's C interface, whose first argument is a pointer if it has any.
#define PYTHON(result, name, ...) \
    ((result(*)(void __VA_OPT__(const *, ...)))LIBRARY_FUNCTION(python_object, #name))(__VA_ARGS__)

// Before any other. False if this Python cannot be read.
bool objects_prepare(void);
void objects_note_array_type(void *type);

// What follows an object's reference count and type.
void *const *members_of(const void *object);
const char *type_name_of(const void *object);

struct python_call {
    void *const *positional;
    int64_t count;
    bool has_keywords;
    const void *self;
};

// A binding's state.
enum { STATE_IS_FAST_CALL, STATE_HAS_KEYWORDS, STATE_TYPE };

struct python_call python_call_of(const struct binding *binding, const struct call_frame *frame);

// NULL if it was not given by position.
static inline void *argument_at(struct python_call call, int64_t position) {
    return position >= 0 && position < call.count ? call.positional[position] : NULL;
}

// Each takes NULL too, and fails.
bool integer_read(void *object, int64_t *integer);

// Of a sequence. Returns their number, or -1. `Ellipsis` reads as ELLIPSIS.
int integers_read(void *object, int64_t *integers, int most);

// NumPy's numbers for them.
enum array_type {
    TYPE_BOOL,
    TYPE_INT32 = 5,
    TYPE_INT64 = 7,
    TYPE_LONG_LONG = 9,
    TYPE_FLOAT32 = 11,
    TYPE_FLOAT64,
    TYPE_LONG_DOUBLE,
    TYPE_COMPLEX64,
    TYPE_COMPLEX128,
    TYPE_COMPLEX_LONG_DOUBLE,
    TYPE_OBJECT,
    TYPE_FLOAT16 = 23,
    TYPE_UNKNOWN = 25 // NPY_NOTYPE
};

// How a PyArrayObject goes on after its header.
struct array {
    const char *data;
    int rank;
    const int64_t *sizes;
    const int64_t *strides;
    const void *base;
    const void *descriptor;
};

// NULL if it is none.
const struct array *array_of(const void *object);
enum array_type array_type(const struct array *array);
int64_t array_elements(const struct array *array);

// CPython's Py_buffer. NumPy takes whatever lends one for an array, as Cython's memoryviews do.
struct buffer {
    void *data, *owner;
    ssize_t size, item_size;
    int is_read_only, rank;
    const char *format;
    const int64_t *sizes, *strides, *offsets;
    void *internal;
};

// If it succeeds, the buffer must be released.
bool buffer_borrow(const void *object, struct buffer *buffer);
void buffer_release(struct buffer *buffer);
enum array_type buffer_type(const struct buffer *buffer);

// NULL for booleans, and for all that is no number.
const char *type_name(enum array_type type);

// The one that NumPy would compute in, or one as wide.
enum array_type wider_type(enum array_type a, enum array_type b);

static inline bool has_blas(enum array_type type) {
    return type == TYPE_FLOAT32 || type == TYPE_FLOAT64 || type == TYPE_COMPLEX64 ||
           type == TYPE_COMPLEX128;
}
