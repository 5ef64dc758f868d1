#include "interpose/backends/numpy/objects.h"

// The header is larger in a Python without the GIL, and a tuple's has grown.
static size_t header_size, tuple_header_size;
static void *_Atomic ndarray;

static size_t basic_size(const char *type_name) {
    void *type = object_variable(python_object, type_name);
    void *size = type ? PYTHON(void *, PyObject_GetAttrString, type, "__basicsize__") : NULL;
    int64_t bytes = 0;
    integer_read(size, &bytes);
    PYTHON(void, Py_DecRef, size);
    PYTHON(void, PyErr_Clear);
    return (size_t)bytes;
}

bool objects_prepare(void) {
    if (!header_size && LIBRARY_FUNCTION(python_object, "PyObject_GetAttrString")) {
        tuple_header_size = basic_size("PyTuple_Type");
        header_size = basic_size("PyBaseObject_Type");
    }
    return header_size && tuple_header_size;
}

void objects_note_array_type(void *type) {
    ndarray = type;
}

void *const *members_of(const void *object) {
    return (void *const *)((const char *)object + header_size);
}

static void *type_of(const void *object) {
    return members_of(object)[-1];
}

const char *type_name_of(const void *object) {
    return members_of(type_of(object))[1]; // after its number of items
}

struct python_call python_call_of(const struct binding *binding, const struct call_frame *frame) {
    bool is_fast = binding->hook.state[STATE_IS_FAST_CALL];
    const char *arguments = frame_pointer(frame, 1);
    return (struct python_call){
        .positional = (void *const *)(is_fast ? arguments : arguments + tuple_header_size),
        .count = is_fast ? (int64_t)frame_word(frame, 2) : (int64_t)members_of(arguments)[0],
        .has_keywords = binding->hook.state[STATE_HAS_KEYWORDS] && frame_word(frame, 2 + is_fast),
        .self = frame_pointer(frame, 0)};
}

bool integer_read(void *object, int64_t *integer) {
    if (!object)
        return false;
    long long value = PYTHON(long long, PyLong_AsLongLong, object);
    if (value == -1 && PYTHON(void *, PyErr_Occurred)) {
        PYTHON(void, PyErr_Clear);
        return false;
    }
    *integer = value;
    return true;
}

int integers_read(void *object, int64_t *integers, int most) {
    ssize_t count = object ? PYTHON(ssize_t, PySequence_Size, object) : -1;
    for (ssize_t i = 0; i < count && count <= most; i++) {
        void *item = PYTHON(void *, PySequence_GetItem, object, i);
        if (item && strcmp(type_name_of(item), "ellipsis") == 0)
            integers[i] = ELLIPSIS;
        else if (!integer_read(item, &integers[i]))
            count = -1;
        PYTHON(void, Py_DecRef, item);
    }
    if (count < 0)
        PYTHON(void, PyErr_Clear);
    return count <= most ? (int)count : -1;
}

const struct array *array_of(const void *object) {
    void *wanted = ndarray;
    return object && wanted &&
                   (type_of(object) == wanted ||
                    PYTHON(int, PyType_IsSubtype, type_of(object), wanted))
               ? (const struct array *)members_of(object)
               : NULL;
}

// The same in NumPy 1 and 2: it follows the scalars' class and four characters.
enum array_type array_type(const struct array *array) {
    return ((const int *)members_of(array->descriptor))[3];
}

int64_t array_elements(const struct array *array) {
    int64_t elements = 1;
    for (int i = 0; i < array->rank; i++)
        elements *= array->sizes[i];
    return elements;
}

bool buffer_borrow(const void *object, struct buffer *buffer) {
    const int with_strides_and_format = 0x1c; // PyBUF_RECORDS_RO
    if (PYTHON(int, PyObject_GetBuffer, object, buffer, with_strides_and_format) == 0)
        return true;
    PYTHON(void, PyErr_Clear);
    return false;
}

void buffer_release(struct buffer *buffer) {
    PYTHON(void, PyBuffer_Release, buffer);
}

// The format is that of Python's struct module.
enum array_type buffer_type(const struct buffer *buffer) {
    // clang-format off
    static const char formats[][3] = {"?", "b", "B", "h", "H", "i", "I", "l", "L", "q", "Q",
                                      "f", "d", "g", "Zf", "Zd", "Zg", "O", [TYPE_FLOAT16] = "e"};
    // clang-format on
    const char *format = buffer->format ? buffer->format + strspn(buffer->format, "@=<>!^") : "B";
    for (size_t type = 0; *format && type < sizeof formats / sizeof *formats; type++)
        if (strcmp(format, formats[type]) == 0)
            return (enum array_type)type; // NOLINT(*EnumCastOutOfRange): not all have names
    return strcmp(format, "n") == 0 || strcmp(format, "N") == 0 ? TYPE_INT64 : TYPE_UNKNOWN;
}

const char *type_name(enum array_type type) {
    static const char *const names[] = {
        NULL,      "int8",     "uint8",     "int16",      "uint16",     "int32",
        "uint32",  "int64",    "uint64",    "int64",      "uint64",     "float32",
        "float64", "float128", "complex64", "complex128", "complex256", [TYPE_FLOAT16] = "float16"};
    return (unsigned)type < sizeof names / sizeof *names ? names[type] : NULL;
}

// Of the real type that holds it: -1 for float16, then float32, float64 and long double.
static int precision_of(enum array_type type) {
    static const int8_t of_integers[] = {-1, -1, -1, 0, 0, 1, 1, 1, 1, 1, 1};
    return type == TYPE_FLOAT16  ? -1
           : type < TYPE_FLOAT32 ? of_integers[type]
                                 : (int)(type - TYPE_FLOAT32) % 3;
}

static bool is_complex(enum array_type type) {
    return type >= TYPE_COMPLEX64 && type <= TYPE_COMPLEX_LONG_DOUBLE;
}

enum array_type wider_type(enum array_type a, enum array_type b) {
    if ((a != TYPE_BOOL && !type_name(a)) || (b != TYPE_BOOL && !type_name(b)))
        return TYPE_OBJECT;
    if (a < TYPE_FLOAT32 && b < TYPE_FLOAT32)
        return a > b ? a : b;
    int precision = precision_of(a) > precision_of(b) ? precision_of(a) : precision_of(b);
    return precision < 0
               ? TYPE_FLOAT16
               : (is_complex(a) || is_complex(b) ? TYPE_COMPLEX64 : TYPE_FLOAT32) + precision;
}
