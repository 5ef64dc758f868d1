#include "interpose/backends/ggml/nodes.h"

#include "interpose/backend/layers.h"

// The rows of the result are m, so the weights are the second factor, as in a linear layer. With
// experts, each of a token's experts is one row.
static void describe_mul_mat(const struct ggml_tensor *node, struct operation *operation) {
    const int64_t *result = node->sizes;
    describe_product(
        operation, operation->routine,
        (struct product){result[2] * result[3], result[1], result[0], node->sources[0]->sizes[0]});
}

static void describe_experts(const struct ggml_tensor *node, struct operation *operation) {
    const int64_t *result = node->sizes;
    describe_product(
        operation, operation->routine,
        (struct product){result[3], result[1] * result[2], result[0], node->sources[0]->sizes[0]});
}

static void describe_outer(const struct ggml_tensor *node, struct operation *operation) {
    const int64_t *result = node->sizes;
    describe_product(
        operation, operation->routine,
        (struct product){result[2] * result[3], result[1], result[0], node->sources[0]->sizes[1]});
}

static void describe_flash(const struct ggml_tensor *node, struct operation *operation) {
    const int64_t *q = node->sources[0]->sizes;
    describe_attention(operation, (struct attention){q[3], q[2], q[1], node->sources[1]->sizes[1],
                                                     q[0], node->sources[2]->sizes[0]});
}

// The result and the input are positions, channels and a batch, and the kernel begins with
// positions.
static void describe_layer(const struct ggml_tensor *node, struct operation *operation,
                           struct convolution c) {
    const int64_t *kernel = node->sources[0]->sizes, *input = node->sources[1]->sizes;
    c.batch = c.batch ?: input[c.dimensions + 1];
    c.in_channels = c.in_channels ?: input[c.dimensions];
    c.out_channels = c.out_channels ?: node->sizes[c.dimensions];
    for (int i = 0; i < c.dimensions; i++) {
        c.input[c.dimensions - 1 - i] = input[i];
        c.output[c.dimensions - 1 - i] = node->sizes[i];
        c.kernel[c.dimensions - 1 - i] = kernel[i];
    }
    describe_convolution(operation, &c, 1);
}

#define LAYER(name, ...) \
    static void describe_##name(const struct ggml_tensor *node, struct operation *operation) { \
        describe_layer(node, operation, (struct convolution){__VA_ARGS__}); \
    }
LAYER(conv_2d, .dimensions = 2, .groups = 1)
LAYER(depthwise, .dimensions = 2, .groups = node->sizes[2])
LAYER(transpose_1d, .dimensions = 1, .transposed = true, .groups = 1)
LAYER(transpose_2d, .dimensions = 2, .transposed = true, .groups = 1)
// It has no dimensions left for the channels, so they follow its strides, padding and dilations.
LAYER(conv_3d, .dimensions = 3, .groups = 1, .in_channels = node->parameters[9],
      .batch = node->parameters[10], .out_channels = node->parameters[11])

// Its result is channels x tokens x sequences.
static void describe_state_convolution(const struct ggml_tensor *node,
                                       struct operation *operation) {
    const int64_t *result = node->sizes;
    describe_convolution(operation,
                         &(struct convolution){1,
                                               false,
                                               result[2],
                                               result[0],
                                               result[0],
                                               result[0],
                                               {node->sources[0]->sizes[0]},
                                               {result[1]},
                                               {node->sources[1]->sizes[0]}},
                         1);
}

static void describe_solve(const struct ggml_tensor *node, struct operation *operation) {
    const int64_t *result = node->sizes;
    describe_product(operation, operation->routine,
                     (struct product){result[2] * result[3], result[1], result[0], result[1]});
    operation->flops /= 2;
}

static const struct node_formula formulas_of_nodes[] = {
    {"MUL_MAT", "mul_mat", describe_mul_mat},
    {"MUL_MAT_ID", "mul_mat_id", describe_experts},
    {"OUT_PROD", "out_prod", describe_outer},
    {"FLASH_ATTN_EXT", NULL, describe_flash, .weights = 1},
    {"CONV_2D", NULL, describe_conv_2d},
    {"CONV_3D", NULL, describe_conv_3d},
    {"CONV_2D_DW", NULL, describe_depthwise},
    {"CONV_TRANSPOSE_1D", NULL, describe_transpose_1d},
    {"CONV_TRANSPOSE_2D", NULL, describe_transpose_2d},
    {"SSM_CONV", NULL, describe_state_convolution, .weights = 1},
    {"SOLVE_TRI", "solve_tri", describe_solve},
};

const struct node_formula *node_formula_named(const char *name) {
    static const struct node_formula unpriced;
    static const char *const suspects[] = {"MUL_MAT", "PROD", "CONV",      "ATTN",
                                           "SSM",     "RWKV", "DELTA_NET", "SOLVE"};
    for (size_t i = 0; i < sizeof formulas_of_nodes / sizeof *formulas_of_nodes; i++)
        if (strcmp(name, formulas_of_nodes[i].name) == 0)
            return &formulas_of_nodes[i];
    for (size_t i = 0; i < sizeof suspects / sizeof *suspects; i++)
        if (strstr(name, suspects[i]))
            return &unpriced;
    return NULL;
}
