// The products that NumPy computes in loops of its own: of integers, of float16 and long double,
// and of other types where their shapes or strides do not suit the BLAS.
#include "interpose/backend/layers.h"
#include "interpose/backends/numpy/routines.h"
#include "interpose/charge/marks.h"

// A loop's dimensions begin with the batch. `places` are those of m, n and k, or 0 for a size of 1.
static enum answer describe_loop(const struct binding *binding, const struct call_frame *frame,
                                 struct operation *operation) {
    const struct python_routine *routine = routine_of(binding);
    const int64_t *dimensions = frame_pointer(frame, 1);
    int64_t sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = routine->places[i] ? dimensions[routine->places[i]] : 1;
    describe_product(operation, routine->name,
                     (struct product){dimensions[0], sizes[0], sizes[1], sizes[2]});
    describe_type(operation, type_name(binding->hook.state[STATE_TYPE]));
    return count_from_python(operation);
}

// When NumPy passes the BLAS by depends on its version, so it is found out afterwards.
static void *count_unless_blas_did(struct binding *binding, struct call_frame *frame,
                                   describer *describe) {
    if (is_unheeded(binding))
        return binding->real;
    uint64_t before = calls_so_far();
    arch_call(binding->real, frame, binding->hook.words);
    if (calls_so_far() != before || (routine_of(binding)->kind != UFUNC && !frame->result[0]))
        return NULL;
    struct call call;
    call_init(&call, NULL);
    framework_describe_caller(&call.operation, frame->caller);
    if (describe(binding, frame, &call.operation) == ANSWER_COUNT) {
        call.operation.bulk = call.operation.flops;
        if (run.is_sampled)
            marks_enter(0);
        call_declare(&call, frame->caller);
    }
    return NULL;
}

static void *on_loop(struct binding *binding, struct call_frame *frame) {
    return has_blas(binding->hook.state[STATE_TYPE])
               ? count_unless_blas_did(binding, frame, describe_loop)
               : backend_handle_often(binding, frame, describe_loop, FAILS_BY_HANDLER);
}

static const struct array *factor(const struct binding *binding, const struct call_frame *frame,
                                  int number) {
    struct python_call call = python_call_of(binding, frame);
    number -= routine_of(binding)->kind == ARRAY_METHOD;
    return array_of(number < 0 ? call.self : argument_at(call, number));
}

// `dot` and `inner` sum over the first factor's last axis, and `vdot` over all.
static enum answer describe_dot(const struct binding *binding, const struct call_frame *frame,
                                struct operation *operation) {
    const struct array *a = factor(binding, frame, 0), *b = factor(binding, frame, 1);
    if (!a || !b || !a->rank || !b->rank)
        return ANSWER_PASS_ON;
    enum array_type type = wider_type(array_type(a), array_type(b));
    int64_t k = routine_of(binding)->name[0] == 'v' ? array_elements(a) : a->sizes[a->rank - 1];
    if (!k || !type_name(type))
        return ANSWER_PASS_ON;
    describe_product(operation, "dot",
                     (struct product){1, array_elements(a) / k, array_elements(b) / k, k});
    describe_type(operation, type_name(type));
    return count_from_python(operation);
}

static bool suits_blas(const struct array *array) {
    return has_blas(array_type(array)) &&
           (!array->rank || (array->rank <= 2 && array->strides[array->rank - 1] > 0));
}

// Most calls go to the BLAS, and must cost next to nothing here.
static void *on_dot(struct binding *binding, struct call_frame *frame) {
    const struct array *a = factor(binding, frame, 0), *b = factor(binding, frame, 1);
    if (!a || !b || (suits_blas(a) && suits_blas(b)))
        return binding->real;
    return has_blas(wider_type(array_type(a), array_type(b)))
               ? count_unless_blas_did(binding, frame, describe_dot)
               : backend_handle_often(binding, frame, describe_dot, FAILS_BY_NULL);
}

const struct python_routine product_routines[] = {
    {"matmul", UFUNC, .places = {1, 3, 2}, .handle = on_loop},
    {"vecdot", UFUNC, .places = {0, 0, 1}, .handle = on_loop},
    {"matvec", UFUNC, .places = {1, 0, 2}, .handle = on_loop},
    {"vecmat", UFUNC, .places = {0, 2, 1}, .handle = on_loop},
    {"dot", ARRAY_METHOD, .handle = on_dot},
    {"dot", FUNCTION, .handle = on_dot},
    {"vdot", FUNCTION, .handle = on_dot},
    {"inner", FUNCTION, .handle = on_dot},
    {"c_einsum", FUNCTION, describe_einsum},
    {0},
};
