#include "interpose/backends/tensorflow/operators.h"

#include "interpose/backend/einsum.h"
#include "interpose/backend/layers.h"

// Each returns false if it cannot tell. A kernel checks its inputs only afterwards, so those that
// it will reject get no FLOPs.
typedef bool operator_describer(const struct kernel *kernel, void *context,
                                struct operation *operation);

struct operator_formula {
    const char *part;             // of the name; all of it, after a `^`
    operator_describer *describe; // NULL if it has no price
    const char *routines[2];      // of LAPACK, whose prices it has together
};

static int64_t size_from_end(const struct tensor *tensor, int position) {
    return position <= tensor->rank ? tensor->sizes[tensor->rank - position] : 1;
}

static int64_t batch_of(const struct tensor *tensor, int inner_rank) {
    int64_t batch = 1;
    for (int i = 0; i < tensor->rank - inner_rank; i++)
        batch *= tensor->sizes[i];
    return batch;
}

// Zero if they do not broadcast.
static int64_t common_size(int64_t a, int64_t b) {
    return a == 1 ? b : b == 1 || a == b ? a : 0;
}

static int64_t common_batch(const struct tensor *a, const struct tensor *b) {
    int64_t batch = 1;
    for (int position = 3; position <= a->rank || position <= b->rank; position++)
        batch *= common_size(size_from_end(a, position), size_from_end(b, position));
    return batch;
}

static bool describe_matmul(const struct kernel *kernel, void *context,
                            struct operation *operation) {
    struct tensor a, b;
    if (!input_read(context, 0, false, &a) || !input_read(context, 1, false, &b))
        return false;
    int64_t k = size_from_end(&a, 1 + kernel->transposes[0]);
    bool is_valid = a.rank >= 2 && b.rank >= 2 && k == size_from_end(&b, 2 - kernel->transposes[1]);
    describe_product(operation, "matmul",
                     (struct product){is_valid ? common_batch(&a, &b) : 0,
                                      size_from_end(&a, 2 - kernel->transposes[0]),
                                      size_from_end(&b, 1 + kernel->transposes[1]), k});
    describe_type(operation, a.type);
    return true;
}

// Its inputs are the indices, the values and the shape of one factor, and then the other.
static bool describe_sparse_matmul(const struct kernel *kernel, void *context,
                                   struct operation *operation) {
    struct tensor values, shape, b;
    if (!input_read(context, 1, false, &values) || !input_read(context, 2, true, &shape) ||
        !input_read(context, 3, false, &b) || shape.value_count != 2)
        return false;
    int64_t n = size_from_end(&b, 1 + kernel->transposes[1]);
    describe_sparse(operation, "spmm",
                    (struct product){1, shape.values[kernel->transposes[0]], n,
                                     shape.values[!kernel->transposes[0]]},
                    batch_of(&values, 0), n);
    describe_type(operation, b.type);
    return true;
}

static bool describe_einsum(const struct kernel *kernel, void *context,
                            struct operation *operation) {
    struct contraction contraction = {0};
    struct subscripts subscripts;
    struct tensor operand = {.type = "other"};
    const char *text = kernel->equation;
    for (int i = 0; i == 0 || *text == ','; i++) {
        text = subscripts_parse(text + (i > 0), &subscripts);
        if (!input_read(context, i, false, &operand))
            return false;
        contraction_add_operand(&contraction, &subscripts, operand.sizes, operand.rank);
    }
    if (!starts_with(text, "->") || strlen(kernel->equation) == sizeof kernel->equation - 1)
        return false;
    subscripts_parse(text + strlen("->"), &subscripts);
    contraction_add_result(&contraction, &subscripts);
    describe_contraction(operation, &contraction, operand.type);
    return true;
}

static int64_t output_size(const struct kernel *kernel, int axis, int64_t input, int64_t window) {
    int64_t stride = kernel->strides[axis] > 0 ? kernel->strides[axis] : 1;
    int64_t padded = input + kernel->paddings[(size_t)2 * axis] + kernel->paddings[2 * axis + 1];
    int64_t reach = kernel->padding == 'S' ? 1 : (window - 1) * (kernel->dilations[axis] ?: 1) + 1;
    return padded < reach ? 0 : (padded - reach) / stride + 1;
}

// A gradient is given the sizes of what it computes, in the place of that tensor.
static bool read_or_sizes(void *context, int number, bool may_be_sizes, struct tensor *tensor) {
    if (!input_read(context, number, may_be_sizes, tensor))
        return false;
    if (may_be_sizes && tensor->rank == 1) {
        tensor->rank = tensor->value_count;
        memcpy(tensor->sizes, tensor->values, sizeof tensor->sizes);
    }
    return true;
}

// The filter is positions x input channels of a group x output channels, or if it is depthwise,
// positions x channels x a multiplier. A transposed convolution is the gradient of the input.
static bool describe_convolution_kernel(const struct kernel *given, void *context,
                                        struct operation *operation) {
    struct kernel kernel = *given;
    bool is_of_input = strstr(kernel.name, "BackpropInput"),
         is_of_filter = strstr(kernel.name, "BackpropFilter");
    struct tensor input, filter, output, paddings;
    if (!read_or_sizes(context, 0, is_of_input, &input) ||
        !read_or_sizes(context, 1, is_of_filter, &filter) ||
        ((is_of_input || is_of_filter) && !input_read(context, 2, false, &output)) ||
        filter.rank < 3 || filter.rank > SPATIAL_RANK || input.rank != filter.rank)
        return false;
    if (strstr(kernel.name, "PadWith")) {
        if (!input_read(context, -1, true, &paddings) || paddings.value_count != 2 * input.rank)
            return false;
        memcpy(kernel.paddings, paddings.values,
               (size_t)paddings.value_count * sizeof *paddings.values);
    }
    int first = kernel.has_channels_first ? 2 : 1;
    int64_t inner = size_from_end(&filter, 2), outer = size_from_end(&filter, 1);
    bool is_depthwise = strstr(kernel.name, "Depthwise");
    struct convolution c = {.dimensions = filter.rank - 2,
                            .batch = input.sizes[0],
                            .in_channels =
                                input.sizes[kernel.has_channels_first ? 1 : input.rank - 1],
                            .out_channels = is_depthwise ? inner * outer : outer};
    c.groups = is_depthwise                          ? inner
               : inner && c.in_channels % inner == 0 ? c.in_channels / inner
                                                     : 0;
    for (int i = 0; i < c.dimensions; i++) {
        c.input[i] = input.sizes[first + i];
        c.kernel[i] = filter.sizes[i];
        c.output[i] = is_of_input || is_of_filter
                          ? output.sizes[first + i]
                          : output_size(&kernel, first + i, c.input[i], c.kernel[i]);
    }
    describe_convolution(operation, &c, 1);
    describe_type(operation, is_of_input ? filter.type : input.type);
    return true;
}

// FFT, IFFT2D, RFFT3D and so on. A real one is told its lengths.
static bool describe_transform(const struct kernel *kernel, void *context,
                               struct operation *operation) {
    struct tensor input, lengths = {0};
    const char *ending = strstr(kernel->name, "FFT") + strlen("FFT");
    int rank = !*ending ? 1 : *ending - '0';
    struct fft fft = {.is_real = strstr(kernel->name, "RFFT")};
    if (rank < 1 || rank > 3 || !input_read(context, 0, false, &input) ||
        (fft.is_real && (!input_read(context, 1, true, &lengths) || lengths.value_count != rank)))
        return false;
    fft.batch = batch_of(&input, rank);
    for (int i = 0; i < rank; i++)
        fft_add_dimension(&fft, fft.is_real ? lengths.values[i] : size_from_end(&input, rank - i));
    describe_fft(operation, !fft.is_real ? "fft" : *kernel->name == 'I' ? "irfft" : "rfft", &fft);
    operation->type = input.type;
    return true;
}

// TensorFlow leaves these to Eigen. They count as the LAPACK routines that do the same.
static bool describe_factorisation(const struct kernel *kernel, void *context,
                                   struct operation *operation) {
    struct tensor a, b;
    if (!input_read(context, 0, false, &a))
        return false;
    if (!input_read(context, 1, false, &b))
        b = a;
    int64_t m = size_from_end(&a, 2), n = size_from_end(&a, 1), least = m < n ? m : n,
            columns = size_from_end(&b, 1);
    for (int i = 0; i < 2 && kernel->formula->routines[i] && a.rank >= 2; i++) {
        const char *name = kernel->formula->routines[i];
        int64_t sizes[] = {m, n, least};
        if (strcmp(name, "dorgqr") == 0)
            sizes[1] = least;
        else if (strcmp(name, "dgesv") == 0)
            sizes[1] = columns;
        else if (strcmp(name, "dtrsm") == 0)
            memcpy(sizes, (int64_t[]){'L', m, columns}, sizeof sizes);
        operation->flops = flops_add(
            operation->flops, formula_price(routine_formula(routine_find(name, strlen(name))),
                                            *a.type == 'c', sizes));
    }
    int64_t batch = common_batch(&a, &b);
    operation->routine = kernel->formula->part + 1;
    operation->type = a.type;
    operation->flops = flops_multiply(operation->flops, (flops_t)batch);
    describe_sizes(operation, "%dx%d batch=%o", m, n, batch > 1 ? batch : 0);
    return true;
}

// The first that fits applies.
static const struct operator_formula formulas_of_operators[] = {
    {"SparseTensorDenseMatMul", describe_sparse_matmul},
    {"SparseMatrixMatMul"},
    {"SparseMatrixSparse"},
    {"TridiagonalMatMul"},
    {"PadConv"},
    {"UniformQuantized"},
    {"MatMul", describe_matmul},
    {"Einsum", describe_einsum},
    {"Conv2", describe_convolution_kernel}, // Conv2D and DepthwiseConv2dNative
    {"Conv3", describe_convolution_kernel},
    {"^Conv", describe_convolution_kernel},
    {"FFT", describe_transform},
    {"^Cholesky", describe_factorisation, {"dpotrf"}},
    {"^Qr", describe_factorisation, {"dgeqrf", "dorgqr"}},
    {"^Lu", describe_factorisation, {"dgetrf"}},
    {"^MatrixDeterminant", describe_factorisation, {"dgetrf"}},
    {"^LogMatrixDeterminant", describe_factorisation, {"dgetrf"}},
    {"^MatrixInverse", describe_factorisation, {"dgetrf", "dgetri"}},
    {"^MatrixSolve", describe_factorisation, {"dgesv"}},
    {"^MatrixTriangularSolve", describe_factorisation, {"dtrsm"}},
    {"Solve"},
    {"Svd"},
    {"Eig"},
    {"MatrixExponential"},
    {"MatrixLogarithm"},
    {"MatrixSquareRoot"},
    {"CholeskyGrad"},
    {"LSTM"},
    {"GRU"},
};

static const struct operator_formula *formula_named(const char *name) {
    for (size_t i = 0; i < sizeof formulas_of_operators / sizeof *formulas_of_operators; i++) {
        const char *part = formulas_of_operators[i].part;
        if (*part == '^' ? strcmp(name, part + 1) == 0 : strstr(name, part) != NULL)
            return &formulas_of_operators[i];
    }
    return NULL;
}

bool is_named_like_a_product(const char *name) {
    return strstr(name, "MatMul") || strstr(name, "Einsum") || strstr(name, "FFT") ||
           (strstr(name, "Conv") && !strstr(name, "Convert"));
}

bool kernel_read(void *construction, const char *operator_name, struct kernel *kernel) {
    static const char *const transposes[][2] = {
        {"transpose_a", "transpose_b"}, {"adj_x", "adj_y"}, {"adjoint_a", "adjoint_b"}};
    static const struct operator_formula unknown;
    *kernel = (struct kernel){.formula = formula_named(operator_name)};
    if (!kernel->formula && is_named_like_a_product(operator_name))
        kernel->formula = &unknown;
    if (!kernel->formula)
        return false;
    memcpy(kernel->name, operator_name, strnlen(operator_name, sizeof kernel->name - 1));
    for (size_t i = 0; i < 2 * sizeof transposes / sizeof *transposes; i++)
        truth_read(construction, transposes[i / 2][i % 2], &kernel->transposes[i % 2]);
    text_attribute_read(construction, "equation", kernel->equation, sizeof kernel->equation);
    if (kernel->formula->describe != describe_convolution_kernel)
        return true;
    char padding[16] = "", format[32] = "";
    text_attribute_read(construction, "padding", padding, sizeof padding);
    text_attribute_read(construction, "data_format", format, sizeof format);
    kernel->padding = *padding;
    kernel->has_channels_first = starts_with(format, "NC") || strcmp(format, "CHANNELS_FIRST") == 0;
    list_read(construction, "strides", kernel->strides, SPATIAL_RANK);
    list_read(construction, "dilations", kernel->dilations, SPATIAL_RANK);
    list_read(construction, "explicit_paddings", kernel->paddings, 2 * SPATIAL_RANK);
    return true;
}

enum answer kernel_describe(const struct kernel *kernel, void *context,
                            struct operation *operation) {
    static const struct blind_spot unpriced = {
        "An operator of TensorFlow that has no price, such as an SVD or a fused LSTM cell,",
        LOWER_BOUND};
    operation->is_operator = true;
    if (!kernel->formula->describe || !kernel->formula->describe(kernel, context, operation))
        return cannot_price(&unpriced);
    return operation->flops ? ANSWER_COUNT : ANSWER_PASS_ON;
}
