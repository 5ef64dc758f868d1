#include "interpose/backends/jax/instructions.h"

#include "base/system.h"
#include "interpose/backend/layers.h"

static int64_t product_of(struct sizes sizes) {
    int64_t product = 1;
    for (int i = 0; i < sizes.count; i++)
        if (__builtin_mul_overflow(product, sizes.at[i], &product))
            return 0;
    return product;
}

static int64_t size_at(struct sizes sizes, int64_t axis) {
    return axis >= 0 && axis < sizes.count ? sizes.at[axis] : 1;
}

static int64_t product_along(struct sizes sizes, struct sizes axes) {
    for (int i = 0; i < axes.count; i++)
        axes.at[i] = size_at(sizes, axes.at[i]);
    return product_of(axes);
}

static bool describe_dot(const struct instruction *dot, struct operation *operation) {
    const struct instruction *a = operand_of(dot, 0);
    struct sizes summed = sizes_in(attribute_in(dot->attributes, "lhs_contracting_dims"));
    struct product product = {
        .batch =
            product_along(sizes_of(a), sizes_in(attribute_in(dot->attributes, "lhs_batch_dims"))),
        .k = product_along(sizes_of(a), summed)};
    product.m =
        product.batch && product.k ? product_of(sizes_of(a)) / product.batch / product.k : 0;
    product.n = product.m ? product_of(sizes_of(dot)) / product.batch / product.m : 0;
    // With nothing to sum over, it is an outer product, or else only scales.
    if (summed.count || (product.m > 1 && product.n > 1))
        describe_product(operation, "dot", product);
    // On the CPU, JAX has made it one dense product for each group.
    if (strstr(dot->attributes, "ragged_dot"))
        operation->accuracy = ACCURACY_ESTIMATE;
    return a;
}

enum { INPUT, KERNEL, OUTPUT };

// Where a letter or a digit stands in one of the three parts of a text such as bf01_oi01->bf01.
static int64_t axis_of(const char *labels, int part, int label) {
    for (; part > 0; part--) {
        labels += strcspn(labels, "_>");
        labels += *labels != '\0';
    }
    const char *at = memchr(labels, label, strcspn(labels, "_-, "));
    return at ? at - labels : -1;
}

// XLA writes each gradient as one more convolution, with zeros between and around the values, which
// are not counted. That of the input has its kernel reversed, and that of the weights has its batch
// and its features swapped. Otherwise, such padding as a transposed convolution has is taken for
// one.
enum role { ROLE_FORWARD, ROLE_INPUT_GRADIENT, ROLE_WEIGHT_GRADIENT };

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static bool is_fully_padded(int64_t input, int64_t output, int64_t kernel) {
    return kernel > 1 && output == input + kernel - 1;
}

static int64_t products_along(int64_t input, int64_t output, int64_t kernel, bool has_gaps,
                              enum role role) {
    if (role == ROLE_WEIGHT_GRADIENT)
        return least(input, kernel) * output;
    if (has_gaps || is_fully_padded(input, output, kernel))
        return input * kernel;
    return kernel * (role == ROLE_INPUT_GRADIENT ? least(input, output) : output);
}

static enum role role_of(const struct instruction *convolution, const char *labels,
                         bool is_optimised) {
    if (axis_of(labels, INPUT, 'f') < axis_of(labels, INPUT, 'b'))
        return ROLE_WEIGHT_GRADIENT;
    return is_optimised || has_opcode(operand_of(convolution, 1), "reverse") ||
                   attribute_in(convolution->attributes, "rhs_reversal")
               ? ROLE_INPUT_GRADIENT
               : ROLE_FORWARD;
}

static bool describe_window(const struct instruction *convolution, bool is_optimised,
                            struct operation *operation) {
    const char *labels = attribute_in(convolution->attributes, "dim_labels");
    const struct instruction *weights = operand_of(convolution, 1);
    if (!labels || !weights)
        return false;
    struct sizes in = sizes_of(operand_of(convolution, 0)), kernel = sizes_of(weights),
                 out = sizes_of(convolution);
    struct sizes gaps = sizes_in(attribute_in(convolution->attributes, "lhs_dilate"));
    enum role role = role_of(convolution, labels, is_optimised);
    struct convolution c = {
        .dimensions = out.count - 2,
        .batch = size_at(out, axis_of(labels, OUTPUT, 'b')),
        .in_channels = size_at(in, axis_of(labels, INPUT, 'f')),
        .out_channels = size_at(out, axis_of(labels, OUTPUT, 'f')),
        .groups = number_in(attribute_in(convolution->attributes, "feature_group_count"), 1)};
    struct product product = {1, c.batch, c.out_channels,
                              size_at(kernel, axis_of(labels, KERNEL, 'i'))};
    for (int i = 0; i < c.dimensions; i++) {
        int at = i % MAX_SPATIAL_DIMENSIONS;
        c.input[at] = size_at(in, axis_of(labels, INPUT, '0' + i));
        c.kernel[at] = size_at(kernel, axis_of(labels, KERNEL, '0' + i));
        c.output[at] = size_at(out, axis_of(labels, OUTPUT, '0' + i));
        product.batch *=
            products_along(c.input[at], c.output[at], c.kernel[at], size_at(gaps, i) > 1, role);
        if (role == ROLE_FORWARD && size_at(gaps, i) == 1 &&
            is_fully_padded(c.input[at], c.output[at], c.kernel[at]))
            operation->accuracy = ACCURACY_ESTIMATE;
    }
    if (c.dimensions >= 1 && c.dimensions <= MAX_SPATIAL_DIMENSIONS)
        describe_convolution(operation, &c, 1);
    else
        describe_product(operation, "conv", product);
    operation->flops = price_product(product);
    return true;
}

static bool describe_transform(const struct instruction *transform, struct operation *operation) {
    const char *kind = attribute_in(transform->attributes, "fft_type");
    struct sizes lengths = sizes_in(attribute_in(transform->attributes, "fft_length"));
    struct sizes batch = sizes_of(transform);
    if (!kind || !lengths.count || lengths.count > batch.count)
        return false;
    batch.count -= lengths.count;
    const char *routine = starts_with(kind, "RFFT")    ? "rfft"
                          : starts_with(kind, "IRFFT") ? "irfft"
                                                       : "fft";
    struct fft fft = {.batch = product_of(batch), .is_real = *routine != 'f'};
    for (int i = 0; i < lengths.count; i++)
        fft_add_dimension(&fft, lengths.at[i]);
    describe_fft(operation, routine, &fft);
    operation->type = type_of(operand_of(transform, 0));
    return true;
}

_Atomic bool jax_has_own_lapack;

// Calls to LAPACK and back into Python are counted as they are made.
static bool is_unpriced(const struct instruction *instruction) {
    static const char *const opcodes[] = {"ragged-dot", "scaled-dot", "triangular-solve",
                                          "cholesky"};
    static const char *const targets[] = {"matmul", "convolution", "sparse", "fft"};
    for (size_t i = 0; i < sizeof opcodes / sizeof *opcodes; i++)
        if (has_opcode(instruction, opcodes[i]))
            return true;
    // By now only their names tell the products of jax.experimental.sparse.
    if (has_opcode(instruction, "scatter") && strstr(instruction->attributes, "bcoo_") &&
        strstr(instruction->attributes, "dot_general"))
        return true;
    const char *target = has_opcode(instruction, "custom-call")
                             ? attribute_in(instruction->attributes, "custom_call_target")
                             : NULL;
    if (target && jax_has_own_lapack && starts_with(target, "\"lapack_"))
        return true;
    for (size_t i = 0; target && *target && i < sizeof targets / sizeof *targets; i++)
        if (memmem(target, strcspn(target + 1, "\"") + 1, targets[i], strlen(targets[i])))
            return true;
    return false;
}

bool instruction_describe(const struct instruction *instruction, bool is_optimised,
                          struct operation *operation) {
    if (has_opcode(instruction, "fft"))
        return describe_transform(instruction, operation);
    bool is_dot = has_opcode(instruction, "dot");
    if (!is_dot && !has_opcode(instruction, "convolution"))
        return !is_unpriced(instruction);
    bool is_read = is_dot ? describe_dot(instruction, operation)
                          : describe_window(instruction, is_optimised, operation);
    describe_type(operation, type_of(operand_of(instruction, 0)));
    return is_read;
}

// The place in a loop's state that the value is taken from, or -1.
static int64_t place_in_state(const struct instruction *value) {
    return has_opcode(value, "get-tuple-element") && has_opcode(operand_of(value, 0), "parameter")
               ? number_in(attribute_in(value->attributes, "index"), -1)
               : -1;
}

static const struct instruction *element_of(const struct instruction *tuple, int64_t place) {
    return has_opcode(tuple, "tuple") && place >= 0 ? operand_of(tuple, place) : NULL;
}

static bool constant_in(const struct instruction *value, int64_t *number) {
    for (int steps = 0; steps < 4 && (has_opcode(value, "copy") || has_opcode(value, "convert"));
         steps++)
        value = operand_of(value, 0);
    *number = has_opcode(value, "constant") && (*value->shape == 's' || *value->shape == 'u')
                  ? number_in(value->operands, INT64_MIN)
                  : INT64_MIN;
    return *number != INT64_MIN;
}

// A constant may also be carried through the loop unchanged.
static bool constant_in_loop(const struct instruction *value, const struct instruction *loop,
                             const struct computation *body, int64_t *number) {
    int64_t place = place_in_state(value);
    bool is_carried = place >= 0 && place_in_state(element_of(body->root, place)) == place;
    return constant_in(is_carried ? element_of(operand_of(loop, 0), place) : value, number);
}

// An optimised loop states them. Before that, scan and fori_loop count up to a constant.
int64_t turns_of(const struct instruction *loop) {
    static const char stated[] = "\"known_trip_count\":{\"n\":\"";
    const char *known = strstr(loop->attributes, stated);
    if (known)
        return number_in(known + strlen(stated), -1);
    const struct module *module = loop->computation->module;
    const struct computation *condition =
        computation_at(module, attribute_in(loop->attributes, "condition"));
    const struct computation *body = computation_at(module, attribute_in(loop->attributes, "body"));
    if (!condition || !body || !has_opcode(condition->root, "compare") ||
        !starts_with(attribute_in(condition->root->attributes, "direction") ?: "", "LT"))
        return -1;
    int64_t place = place_in_state(operand_of(condition->root, 0));
    const struct instruction *next = element_of(body->root, place);
    int64_t first, end, step, distance;
    if (!has_opcode(next, "add") || place_in_state(operand_of(next, 0)) != place ||
        !constant_in(element_of(operand_of(loop, 0), place), &first) ||
        !constant_in_loop(operand_of(condition->root, 1), loop, body, &end) ||
        !constant_in_loop(operand_of(next, 1), loop, body, &step) || step <= 0 ||
        __builtin_sub_overflow(end, first, &distance))
        return -1;
    return distance > 0 ? (distance - 1) / step + 1 : 0;
}
