// `einsum` without `optimize`. It is a product if it sums over an index that two operands share.
// For each combination of all its indices, it then multiplies its operands and adds.
#include "interpose/backend/layers.h"
#include "interpose/backends/numpy/routines.h"

#define HIGHEST_RANK 64
#define MOST_OPERANDS 64
// Letters and numbers come first. Then come the axes of an ellipsis, from its last.
#define NAMED_LABELS 128

struct contraction {
    struct label {
        int64_t size;
        uint64_t operands; // a bit for each that has it
        uint8_t uses;
        bool is_in_result;
    } labels[NAMED_LABELS + HIGHEST_RANK];
    int operand_count;
    enum array_type type;
    bool has_result; // that is spelled out
    bool lacks_sizes;
};

struct subscripts {
    int64_t labels[HIGHEST_RANK + 1];
    int count;
};

static void use_label(struct contraction *c, int64_t number, int64_t size) {
    if (number < 0 || number >= NAMED_LABELS + HIGHEST_RANK)
        return;
    struct label *label = &c->labels[number];
    label->size = label->uses++ && label->size != 1 ? label->size : size;
    label->operands |= (uint64_t)1 << c->operand_count;
}

static void add_operand(struct contraction *c, const void *object,
                        const struct subscripts *subscripts) {
    const struct array *array = array_of(object);
    c->lacks_sizes |= !array && subscripts->count;
    if (array)
        c->type = wider_type(c->type, array_type(array));
    for (int i = 0, axis = 0; i < subscripts->count; i++) {
        bool is_ellipsis = subscripts->labels[i] == ELLIPSIS;
        int width = !is_ellipsis ? 1 : array ? array->rank - subscripts->count + 1 : 0;
        for (; width > 0; width--, axis++)
            use_label(c, is_ellipsis ? NAMED_LABELS + width - 1 : subscripts->labels[i],
                      array && axis < array->rank ? array->sizes[axis] : 1);
    }
    c->operand_count++;
}

static void add_result(struct contraction *c, const struct subscripts *subscripts) {
    c->has_result = true;
    for (int i = 0; i < subscripts->count; i++)
        if (subscripts->labels[i] >= 0 && subscripts->labels[i] < NAMED_LABELS)
            c->labels[subscripts->labels[i]].is_in_result = true;
}

// Up to a comma, an arrow or the end.
static const char *parse(const char *text, struct subscripts *subscripts) {
    subscripts->count = 0;
    for (; *text && *text != ',' && *text != '-'; text++) {
        if (*text != ' ' && subscripts->count <= HIGHEST_RANK)
            subscripts->labels[subscripts->count++] = *text == '.' ? ELLIPSIS : *text;
        text += starts_with(text, "...") ? 2 : 0;
    }
    return text;
}

// NumPy rejects a call that makes no sense, which is then not counted, so little is checked here.
static void read_call(struct python_call call, struct contraction *c) {
    struct subscripts subscripts;
    const char *kind = type_name_of(argument_at(call, 0));
    const char *text = strcmp(kind, "bytes") == 0
                           ? PYTHON(const char *, PyBytes_AsString, argument_at(call, 0))
                       : array_of(argument_at(call, 0))
                           ? NULL
                           : PYTHON(const char *, PyUnicode_AsUTF8, argument_at(call, 0));
    PYTHON(void, PyErr_Clear);
    for (int64_t i = 1; text && i < call.count; i++) {
        text = parse(text + (i > 1 && *text == ','), &subscripts);
        add_operand(c, argument_at(call, i), &subscripts);
    }
    if (text && starts_with(text, "->")) {
        parse(text + strlen("->"), &subscripts);
        add_result(c, &subscripts);
    }
    // Otherwise each operand is followed by a list of numbers, and the result's list may come last.
    for (int64_t i = 0; !text && i < call.count; i += 2) {
        bool is_result = i + 1 == call.count;
        subscripts.count =
            integers_read(argument_at(call, i + !is_result), subscripts.labels, HIGHEST_RANK + 1);
        if (is_result)
            add_result(c, &subscripts);
        else
            add_operand(c, argument_at(call, i), &subscripts);
    }
}

enum answer describe_einsum(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    static const struct blind_spot of_lists = {"An einsum of operands that are no arrays",
                                               "Pass them through numpy.asarray."};
    struct python_call call = python_call_of(binding, frame);
    if (call.count < 3 || call.count > MOST_OPERANDS)
        return ANSWER_PASS_ON;
    struct contraction c = {0};
    read_call(call, &c);
    struct product product = {1, 1, 1, 1};
    bool is_product = false, overflows = false;
    for (int i = 0; i < NAMED_LABELS + HIGHEST_RANK; i++) {
        const struct label *label = &c.labels[i];
        if (!label->uses)
            continue;
        bool is_kept = i >= NAMED_LABELS || (c.has_result ? label->is_in_result : label->uses == 1);
        bool is_shared = label->operands & (label->operands - 1);
        int64_t *size = !is_kept               ? &product.k
                        : is_shared            ? &product.batch
                        : label->operands == 1 ? &product.m
                                               : &product.n;
        overflows |= __builtin_mul_overflow(*size, label->size, size);
        is_product |= is_shared && !is_kept;
    }
    if (is_product && c.lacks_sizes)
        return cannot_price(&of_lists);
    if (!is_product || overflows || !type_name(c.type))
        return ANSWER_PASS_ON;
    describe_product(operation, "einsum", product);
    describe_type(operation, type_name(c.type));
    if (c.operand_count > 2) {
        // Each further operand is one more multiplication.
        flops_t terms = price_product(product) / 2;
        flops_t more = flops_multiply(terms, (flops_t)(c.operand_count - 2) *
                                                 (*operation->type == 'c' ? 6 : 1));
        operation->flops = flops_add(operation->flops, more);
        describe_sizes(operation, "operands=%d terms=%d", c.operand_count, (int64_t)terms);
    }
    return count_from_python(operation);
}
