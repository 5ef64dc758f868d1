// The formulas of kernels.tbl for quantized layers, whose weights are packed in an opaque object.
// Its sizes are needed before the call, for the budget, so it is unpacked once and they are
// remembered.
#include "interpose/backends/torch/boxed.h"
#include "interpose/backends/torch/runtime.h"

enum question { UNPACK, STRIDE, PADDING, DILATION, OUTPUT_PADDING, GROUPS, TRANSPOSE, QUESTIONS };
enum layer { LINEAR, PLANAR, SPATIAL, LAYERS };

// These operators take only a reference to the object.
static struct accessor {
    void *functor;
    void *function;
} accessors[LAYERS][QUESTIONS];

struct weights {
    const char *type;
    int rank;
    int64_t sizes[2 + MAX_SPATIAL_DIMENSIONS];
    int64_t lists[GROUPS][MAX_SPATIAL_DIMENSIONS]; // by question
    int64_t groups;
    bool transposed;
};

static struct handle_table known = {.value_size = sizeof(struct weights)};

void packed_note_kernel(const char *name, void *functor, void *unboxed) {
    static const char *const layers[] = {"linear_", "conv2d_", "conv3d_"};
    static const char *const questions[] = {"unpack",         "stride", "padding",  "dilation",
                                            "output_padding", "groups", "transpose"};
    name += strlen("quantized::");
    for (int layer = 0; layer < LAYERS; layer++)
        for (int i = 0; i < QUESTIONS && starts_with(name, layers[layer]); i++)
            if (strcmp(name + strlen(layers[layer]), questions[i]) == 0 && unboxed)
                accessors[layer][i] = (struct accessor){functor, unboxed};
}

struct inquiry {
    const struct accessor *accessors;
    void *const *packed;
    bool is_linear;
    struct weights weights;
};

#define ASK(result, inquiry, question) \
    ((result(*)(void *, uint64_t, void *const *))(inquiry)->accessors[question].function)( \
        (inquiry)->accessors[question].functor, 0, (inquiry)->packed)

// A std::tuple has its last member first: the bias, whether there is one, and the weights.
static bool read_unpacked(struct inquiry *inquiry) {
    struct cpp_result parts = ASK(struct cpp_result, inquiry, UNPACK);
    struct weights *weights = &inquiry->weights;
    struct tensor tensor;
    bool is_read = tensor_read(&parts.words[2], &tensor) && tensor.rank >= 2 &&
                   tensor.rank <= 2 + MAX_SPATIAL_DIMENSIONS;
    if (is_read) {
        *weights = (struct weights){.type = tensor.type, .rank = tensor.rank};
        memcpy(weights->sizes, tensor.sizes, (size_t)tensor.rank * sizeof *tensor.sizes);
    }
    runtime_release(parts.words[2]);
    if ((uint8_t)(uintptr_t)parts.words[1])
        runtime_release(parts.words[0]);
    return is_read;
}

static void inquire(void *data) {
    struct inquiry *inquiry = data;
    for (int i = 0; i < (inquiry->is_linear ? UNPACK + 1 : QUESTIONS); i++)
        if (!inquiry->accessors[i].function)
            return;
    if (!read_unpacked(inquiry) || inquiry->is_linear)
        return;
    for (int i = STRIDE; i < GROUPS; i++)
        boxed_take_list(ASK(struct cpp_result, inquiry, i).words[0], inquiry->weights.lists[i],
                        MAX_SPATIAL_DIMENSIONS);
    inquiry->weights.transposed = (uint8_t)ASK(int64_t, inquiry, TRANSPOSE);
    inquiry->weights.groups = ASK(int64_t, inquiry, GROUPS);
}

static bool recall(void **object, struct weights *weights) {
    HOLD_BRIEF_LOCK();
    const struct weights *found = cpp_object_find(&known, object);
    if (found)
        *weights = *found;
    return found;
}

static void remember(void **object, const struct weights *weights) {
    HOLD_BRIEF_LOCK();
    struct weights *kept = cpp_object_add(&known, object);
    if (kept)
        *kept = *weights;
}

// Its rank is zero if it would not be unpacked.
static struct weights weights_of(void *const *packed, enum layer layer) {
    struct inquiry inquiry = {accessors[layer], packed, layer == LINEAR, {0}};
    if (recall(*packed, &inquiry.weights))
        return inquiry.weights;
    if (!runtime_try(inquire, &inquiry))
        inquiry.weights.rank = 0;
    remember(*packed, &inquiry.weights);
    return inquiry.weights;
}

static struct tensor as_tensor(const struct weights *weights) {
    struct tensor tensor = {.rank = weights->rank, .sizes = weights->sizes, .elements = 1};
    for (int i = 0; i < tensor.rank; i++)
        tensor.elements *= tensor.sizes[i];
    return tensor;
}

const struct blind_spot *kernel_packed_linear(const struct kernel_operands *o,
                                              struct operation *operation) {
    struct weights weights = weights_of(o->packed, LINEAR);
    if (!weights.rank)
        return &unpriced_operator;
    operator_linear(&(struct operands){.a = o->base.a, .b = as_tensor(&weights)}, operation);
    operation->type = weights.type;
    return NULL;
}

// A convolution in one dimension is packed as one in two, of which the first has the size 1.
const struct blind_spot *kernel_packed_convolution(const struct kernel_operands *o,
                                                   struct operation *operation) {
    bool is_spatial = strstr(cpp_class_name(*o->packed), "ILi3E");
    struct weights weights = weights_of(o->packed, is_spatial ? SPATIAL : PLANAR);
    if (!weights.rank)
        return &unpriced_operator;
    int skipped = o->base.a.rank == 3;
    size_t count = (size_t)(weights.rank - 2 - skipped);
    struct operands operands = {.a = o->base.a,
                                .b = as_tensor(&weights),
                                .stride = {weights.lists[STRIDE] + skipped, count},
                                .padding = {weights.lists[PADDING] + skipped, count},
                                .dilation = {weights.lists[DILATION] + skipped, count},
                                .output_padding = {weights.lists[OUTPUT_PADDING] + skipped, count},
                                .transposed = weights.transposed,
                                .groups = weights.groups};
    operator_convolution(&operands, operation);
    operation->type = weights.type;
    return operation->flops || !o->base.a.elements ? NULL : &unpriced_operator;
}
