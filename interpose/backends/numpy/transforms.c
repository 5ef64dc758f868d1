// The FFTs of NumPy and SciPy. NumPy does one axis at a time, and SciPy all at once.
#include "interpose/backend/layers.h"
#include "interpose/backends/numpy/routines.h"

#define HIGHEST_RANK 64

static enum answer describe_rows(struct operation *operation, const char *routine, int64_t batch,
                                 int64_t length, const char *type) {
    struct fft fft = {.batch = batch, .is_real = strcmp(routine, "fft") != 0};
    fft_add_dimension(&fft, length);
    describe_fft(operation, routine, &fft);
    operation->type = type;
    return count_from_python(operation);
}

// A loop's dimensions are the batch and the lengths of the input and the output. The transform's
// length is the last times places[0], less places[1].
static enum answer describe_loop(const struct binding *binding, const struct call_frame *frame,
                                 struct operation *operation) {
    const struct python_routine *row = routine_of(binding);
    const int64_t *dimensions = frame_pointer(frame, 1);
    return describe_rows(operation, row->routine, dimensions[0],
                         dimensions[2] * row->places[0] - row->places[1],
                         type_name(binding->hook.state[STATE_TYPE]));
}

const struct python_routine numpy_transforms[] = {
    {"fft", UFUNC, describe_loop, "fft", {1, 0}},
    {"ifft", UFUNC, describe_loop, "fft", {1, 0}},
    {"rfft_n_even", UFUNC, describe_loop, "rfft", {2, 2}},
    {"rfft_n_odd", UFUNC, describe_loop, "rfft", {2, 1}},
    {"irfft", UFUNC, describe_loop, "irfft", {1, 0}},
    {0},
};

// execute(array, is_real, is_forward, factor) works on the last axis, which has the full length.
static enum answer describe_numpy_1(const struct binding *binding, const struct call_frame *frame,
                                    struct operation *operation) {
    struct python_call call = python_call_of(binding, frame);
    const struct array *array = array_of(argument_at(call, 0));
    int64_t is_real, is_forward;
    if (!array || !array->rank || !integer_read(argument_at(call, 1), &is_real) ||
        !integer_read(argument_at(call, 2), &is_forward))
        return cannot_price(&unseen_fft);
    int64_t length = array->sizes[array->rank - 1];
    return describe_rows(operation,
                         !is_real     ? "fft"
                         : is_forward ? "rfft"
                                      : "irfft",
                         array_elements(array) / (length ?: 1), length,
                         is_real && is_forward ? "float64" : "complex128");
}

const struct python_routine numpy_1_transforms[] = {{"execute", FUNCTION, describe_numpy_1}, {0}};

enum { AXES, LAST_LENGTH, IS_FROM_REAL };

static enum answer describe_scipy(const struct binding *binding, const struct call_frame *frame,
                                  struct operation *operation) {
    const struct python_routine *row = routine_of(binding);
    struct python_call call = python_call_of(binding, frame);
    const struct array *array = array_of(argument_at(call, 0));
    void *given = argument_at(call, row->places[AXES]);
    if (!array || array->rank > HIGHEST_RANK || (!given && call.has_keywords))
        return cannot_price(&unseen_fft);
    bool has_all = !given || strcmp(type_name_of(given), "NoneType") == 0;
    int64_t axes[HIGHEST_RANK], last_length = 0, is_from_real = true;
    int count = has_all ? array->rank : integers_read(given, axes, HIGHEST_RANK);
    if (count < 0)
        return cannot_price(&unseen_fft);
    if (row->places[LAST_LENGTH])
        integer_read(argument_at(call, row->places[LAST_LENGTH]), &last_length);
    if (row->places[IS_FROM_REAL])
        integer_read(argument_at(call, row->places[IS_FROM_REAL]), &is_from_real);
    struct fft fft = {.batch = array_elements(array), .is_real = strcmp(row->routine, "fft") != 0};
    for (int i = 0; i < count && fft.batch; i++) {
        int64_t axis = has_all ? i : axes[i] < 0 ? axes[i] + array->rank : axes[i];
        if (axis < 0 || axis >= array->rank)
            return ANSWER_PASS_ON;
        int64_t length = array->sizes[axis];
        fft.batch /= length;
        fft_add_dimension(&fft, row->places[LAST_LENGTH] && i == count - 1
                                    ? last_length ?: 2 * length - 1
                                    : length);
    }
    describe_fft(operation, is_from_real ? row->routine : "irfft", &fft);
    operation->type = type_name(array_type(array));
    return count_from_python(operation);
}

const struct python_routine scipy_transforms[] = {
    {"c2c", FUNCTION, describe_scipy, "fft", {[AXES] = 1}},
    {"r2c", FUNCTION, describe_scipy, "rfft", {[AXES] = 1}},
    {"c2r", FUNCTION, describe_scipy, "irfft", {[AXES] = 1, [LAST_LENGTH] = 2}},
    {"r2r_fftpack", FUNCTION, describe_scipy, "rfft", {[AXES] = 1, [IS_FROM_REAL] = 2}},
    {"dct", FUNCTION, describe_scipy, "dct", {[AXES] = 2}},
    {"dst", FUNCTION, describe_scipy, "dst", {[AXES] = 2}},
    {"separable_hartley", FUNCTION, describe_scipy, "dht", {[AXES] = 1}},
    {"genuine_hartley", FUNCTION, describe_scipy, "dht", {[AXES] = 1}},
    {0},
};
