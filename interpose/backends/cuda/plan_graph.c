#include "interpose/backends/cuda/plan_graph.h"

#include <stdlib.h>

bool describe_cudnn_convolution(struct operation *operation, const struct cudnn_tensor *input,
                                const struct cudnn_tensor *weights,
                                const struct cudnn_tensor *output) {
    int dimensions = output->rank - 2;
    if (dimensions < 1 || dimensions > MAX_SPATIAL_DIMENSIONS || input->rank != output->rank ||
        weights->rank != output->rank || weights->sizes[1] <= 0)
        return false;
    struct convolution c = {.dimensions = dimensions,
                            .batch = output->sizes[0],
                            .in_channels = input->sizes[1],
                            .out_channels = output->sizes[1],
                            .groups = input->sizes[1] / weights->sizes[1]};
    for (int i = 0; i < dimensions; i++) {
        c.input[i] = input->sizes[2 + i];
        c.output[i] = output->sizes[2 + i];
        c.kernel[i] = weights->sizes[2 + i];
    }
    describe_convolution(operation, &c, 1);
    return true;
}

static const char *text_of(const struct json *object, const char *name) {
    const struct json *member = json_member(object, name);
    return member && member->text ? member->text : "";
}

static const struct json *first_of(const struct json *object, const char *name) {
    const struct json *member = json_member(object, name);
    return member ? member->first : NULL;
}

static const struct json *operand(const struct json *graph, const struct json *node,
                                  const char *role) {
    const struct json *tensor = first_of(graph, "tensors");
    while (tensor && strcmp(text_of(tensor, "name"), text_of(node, role)) != 0)
        tensor = tensor->next;
    return tensor;
}

static struct cudnn_tensor sizes_of(const struct json *saved) {
    struct cudnn_tensor tensor = {0};
    for (const struct json *size = first_of(saved, "dim");
         size && size->text && tensor.rank < MAX_TENSOR_RANK; size = size->next)
        tensor.sizes[tensor.rank++] = strtoll(size->text, NULL, 10);
    return tensor;
}

static const char *type_of(const struct json *tensor) {
    static const char *const names[][2] = {
        {"FLOAT", "float32"},        {"DOUBLE", "float64"},      {"HALF", "float16"},
        {"BFLOAT16", "bfloat16"},    {"INT8", "int8"},           {"UINT8", "uint8"},
        {"FP8_E4M3", "float8_e4m3"}, {"FP8_E5M2", "float8_e5m2"}};
    const char *name = text_of(tensor, "dataType");
    for (size_t i = 0; starts_with(name, "CUDNN_DATA_") && i < sizeof names / sizeof *names; i++)
        if (strcmp(name + strlen("CUDNN_DATA_"), names[i][0]) == 0)
            return names[i][1];
    return "other";
}

static bool describe_matmul(struct operation *operation, const struct cudnn_tensor *a,
                            const struct cudnn_tensor *b, const struct cudnn_tensor *c) {
    if (a->rank < 2 || b->rank < 2 || c->rank < 2)
        return false;
    struct product product = {1, c->sizes[c->rank - 2], c->sizes[c->rank - 1],
                              a->sizes[a->rank - 1]};
    for (int i = 0; i < c->rank - 2; i++)
        if (__builtin_mul_overflow(product.batch, c->sizes[i], &product.batch))
            return false;
    describe_product(operation, NULL, product);
    return true;
}

static bool describe_sdpa(struct operation *operation, const struct cudnn_tensor *q,
                          const struct cudnn_tensor *k, const struct cudnn_tensor *o) {
    if (q->rank != 4 || k->rank != 4 || o->rank != 4)
        return false;
    describe_attention(operation, (struct attention){q->sizes[0], q->sizes[1], q->sizes[2],
                                                     k->sizes[2], q->sizes[3], o->sizes[3]});
    return true;
}

static const struct node_kind {
    const char *name; // a part of it
    const char *roles[3];
    int typed_role; // an input, since a fused operation's output may be a wider intermediate
    bool is_backward;
    bool (*describe)(struct operation *, const struct cudnn_tensor *, const struct cudnn_tensor *,
                     const struct cudnn_tensor *);
} node_kinds[] = {
    {"CONVOLUTION_FORWARD", {"X", "W", "Y"}, 1, false, describe_cudnn_convolution},
    {"CONVOLUTION_BACKWARD_DATA", {"dX", "W", "dY"}, 1, true, describe_cudnn_convolution},
    {"CONVOLUTION_BACKWARD_FILTER", {"X", "dW", "dY"}, 2, true, describe_cudnn_convolution},
    {"OPERATION_MATMUL", {"matA", "matB", "matC"}, 1, false, describe_matmul},
    {"SDPA_FWD", {"Q", "K", "O"}, 0, false, describe_sdpa},
    {"SDPA_BWD", {"Q", "K", "O"}, 0, true, describe_sdpa},
};

static bool is_element_wise(const char *kind) {
    static const char *const parts[] = {
        "POINTWISE",   "REDUCTION", "NORM",      "RESAMPLE", "RESHAPE", "CONCAT",
        "RNG",         "SIGNAL",    "GEN_STATS", "BN_",      "SOFTMAX", "PAGED_CACHE",
        "BLOCK_SCALE", "BAND_MA",   "TRANSPOSE", "SLICE",    "ROPE"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strstr(kind, parts[i]))
            return true;
    return false;
}

static bool is_set(const struct json *member) {
    return member->type != JSON_NULL && member->type != JSON_BOOLEAN &&
           (!member->text || *member->text);
}

static bool has_member_like(const struct json *object, const char *part) {
    for (const struct json *member = object ? object->first : NULL; member; member = member->next)
        if (member->name && strcasestr(member->name, part) && is_set(member))
            return true;
    return false;
}

static bool has_sizes_on_device(const struct json *graph, const struct json *node,
                                const struct node_kind *kind) {
    return has_member_like(node, "seqLenQ") || has_member_like(node, "seqLenKV") ||
           has_member_like(node, "override") ||
           has_member_like(operand(graph, node, kind->roles[0]), "raggedOffset");
}

static const struct node_kind *kind_named(const char *name) {
    for (size_t i = 0; i < sizeof node_kinds / sizeof *node_kinds; i++)
        if (strstr(name, node_kinds[i].name))
            return &node_kinds[i];
    return NULL;
}

// Returns false if its tensors make no sense.
static bool add_node(struct operation *plan, const struct json *graph, const struct json *node,
                     const struct node_kind *kind) {
    struct cudnn_tensor tensors[3];
    for (int i = 0; i < 3; i++)
        tensors[i] = sizes_of(operand(graph, node, kind->roles[i]));
    struct operation own = {.direction = kind->is_backward ? DIRECTION_BACKWARD : DIRECTION_FORWARD,
                            .precision = PRECISION_OTHER};
    if (!kind->describe(&own, &tensors[0], &tensors[1], &tensors[2]))
        return false;
    own.type = type_of(operand(graph, node, kind->roles[kind->typed_role]));
    if (plan->flops)
        plan->flops = flops_add(plan->flops, own.flops);
    else
        *plan = own;
    return true;
}

bool plan_read_graph(const struct json *root, struct operation *plan, bool *has_lengths_on_gpu) {
    const struct json *graph = json_member(root, "operationGraph");
    bool is_whole = first_of(graph, "nodes");
    for (const struct json *node = first_of(graph, "nodes"); node; node = node->next) {
        const char *name = text_of(node, "operation");
        const struct node_kind *kind = kind_named(name);
        if (kind && add_node(plan, graph, node, kind))
            *has_lengths_on_gpu |= has_sizes_on_device(graph, node, kind);
        else
            is_whole &= !kind && is_element_wise(name);
    }
    return is_whole;
}
