// `einsum` without `optimize`.
#include "interpose/backends/numpy/routines.h"

struct einsum {
    struct contraction contraction;
    enum array_type type;
    bool has_unread_operand;
};

static void add_operand(struct einsum *einsum, const void *object,
                        const struct subscripts *subscripts) {
    const struct array *array = array_of(object);
    struct buffer buffer;
    if (array) {
        einsum->type = wider_type(einsum->type, array_type(array));
        contraction_add_operand(&einsum->contraction, subscripts, array->sizes, array->rank);
    } else if (subscripts->count && buffer_borrow(object, &buffer)) {
        enum array_type type = buffer_type(&buffer);
        if (type != TYPE_UNKNOWN)
            einsum->type = wider_type(einsum->type, type);
        else
            einsum->has_unread_operand = true;
        contraction_add_operand(&einsum->contraction, subscripts, buffer.sizes, buffer.rank);
        buffer_release(&buffer);
    } else {
        einsum->has_unread_operand |= subscripts->count != 0;
        contraction_add_operand(&einsum->contraction, subscripts, NULL, 0);
    }
}

static void read_equation(struct python_call call, const char *text, struct einsum *einsum) {
    struct subscripts subscripts;
    for (int64_t i = 1; i < call.count; i++) {
        text = subscripts_parse(text + (i > 1 && *text == ','), &subscripts);
        add_operand(einsum, argument_at(call, i), &subscripts);
    }
    if (starts_with(text, "->")) {
        subscripts_parse(text + strlen("->"), &subscripts);
        contraction_add_result(&einsum->contraction, &subscripts);
    }
}

// Each operand is followed by a list of numbers, and the result's list may come last.
static void read_lists(struct python_call call, struct einsum *einsum) {
    struct subscripts subscripts;
    for (int64_t i = 0; i < call.count; i += 2) {
        bool is_result = i + 1 == call.count;
        subscripts.count =
            integers_read(argument_at(call, i + !is_result), subscripts.labels, MOST_SUBSCRIPTS);
        if (is_result)
            contraction_add_result(&einsum->contraction, &subscripts);
        else
            add_operand(einsum, argument_at(call, i), &subscripts);
    }
}

static const char *equation_in(void *object) {
    const char *text = array_of(object) ? NULL
                       : strcmp(type_name_of(object), "bytes") == 0
                           ? PYTHON(const char *, PyBytes_AsString, object)
                           : PYTHON(const char *, PyUnicode_AsUTF8, object);
    PYTHON(void, PyErr_Clear);
    return text;
}

enum answer describe_einsum(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    static const struct blind_spot of_lists = {"An einsum of operands that are no arrays",
                                               "Pass them through numpy.asarray."};
    struct python_call call = python_call_of(binding, frame);
    if (call.count < 3 || call.count > MOST_OPERANDS)
        return ANSWER_PASS_ON;
    struct einsum einsum = {0};
    const char *equation = equation_in(argument_at(call, 0));
    if (equation)
        read_equation(call, equation, &einsum);
    else
        read_lists(call, &einsum);
    describe_contraction(operation, &einsum.contraction, type_name(einsum.type) ?: "");
    if (operation->flops && einsum.has_unread_operand)
        return cannot_price(&of_lists);
    return type_name(einsum.type) ? count_from_python(operation) : ANSWER_PASS_ON;
}
