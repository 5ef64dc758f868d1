#include "interpose/backends/torch/operators.h"

// Every dimension before the last two is one of the batch.
static int64_t batch_of(const struct tensor *tensor) {
    int64_t matrix = size_from_end(tensor, 1) * size_from_end(tensor, 2);
    return matrix ? tensor->elements / matrix : 0;
}

static void matrices(const struct operands *o, struct operation *operation) {
    describe_product(operation, operation->routine,
                     (struct product){batch_of(&o->a), size_from_end(&o->a, 2),
                                      size_from_end(&o->b, 1),
                                      size_from_end(&o->a, 1) * o->a.values_per_element});
}

// Rows times weights in any layout, or a matrix or a vector times a vector.
static void linear(const struct operands *o, struct operation *operation) {
    int64_t k = size_from_end(&o->a, 1);
    if (k)
        describe_product(operation, operation->routine,
                         (struct product){1, o->a.elements / k, o->b.elements / k, k});
}

static void outer(const struct operands *o, struct operation *operation) {
    describe_product(operation, operation->routine,
                     (struct product){1, o->a.elements, o->b.elements, 1});
}

// Fills in what input and weights tell. Weights that are packed may have their groups apart.
static bool read_convolution(const struct operands *o, struct convolution *c) {
    *c = (struct convolution){
        .dimensions = o->a.rank - 2, .transposed = o->transposed, .groups = o->groups};
    if (c->dimensions < 1 || c->dimensions > MAX_SPATIAL_DIMENSIONS || o->b.rank < o->a.rank ||
        !o->b.elements || c->groups <= 0 || o->a.sizes[1] < c->groups)
        return false;
    if (o->b.rank == o->a.rank && (c->transposed ? o->b.sizes[0] != o->a.sizes[1]
                                                 : o->b.sizes[1] != o->a.sizes[1] / c->groups))
        return false;
    c->batch = o->a.sizes[0];
    c->in_channels = o->a.sizes[1];
    c->out_channels = o->b.elements / (c->in_channels / c->groups);
    for (int i = 0; i < c->dimensions; i++) {
        c->input[i] = o->a.sizes[2 + i];
        c->kernel[i] = size_from_end(&o->b, c->dimensions - i);
        c->out_channels /= c->kernel[i];
    }
    return true;
}

// One value stands for all dimensions.
static __int128 along(struct integers values, size_t dimension) {
    return values.count > dimension ? values.first[dimension] : values.count ? values.first[0] : 0;
}

static void convolution(const struct operands *o, struct operation *operation) {
    struct convolution c;
    if (!read_convolution(o, &c))
        return;
    for (size_t i = 0; i < (size_t)c.dimensions; i++) {
        __int128 stride = along(o->stride, i);
        __int128 lost = along(o->dilation, i) * (c.kernel[i] - 1) - 2 * along(o->padding, i);
        if (stride <= 0 || (!c.transposed && c.input[i] <= lost))
            return;
        c.output[i] = (int64_t)(c.transposed ? (c.input[i] - 1) * stride + lost +
                                                   along(o->output_padding, i) + 1
                                             : (c.input[i] - lost - 1) / stride + 1);
    }
    describe_convolution(operation, &c, 1);
}

static void convolution_gradients(const struct operands *o, struct operation *operation) {
    struct convolution c;
    if (!read_convolution(o, &c))
        return;
    for (int i = 0; i < c.dimensions; i++)
        c.output[i] = size_from_end(&o->c, c.dimensions - i);
    describe_convolution(operation, &c, !!(o->gradients & 0xff) + !!(o->gradients & 0xff00));
}

static void depthwise(const struct operands *o, struct operation *operation) {
    struct operands grouped = *o;
    grouped.groups = size_from_end(&o->a, o->a.rank > 1 ? o->a.rank - 1 : 1);
    (operation->direction == DIRECTION_BACKWARD ? convolution_gradients : convolution)(&grouped,
                                                                                       operation);
}

static void attention(const struct operands *o, struct operation *operation) {
    describe_attention(operation,
                       (struct attention){size_from_end(&o->a, 4), size_from_end(&o->a, 3),
                                          size_from_end(&o->a, 2), size_from_end(&o->b, 2),
                                          size_from_end(&o->a, 1), size_from_end(&o->c, 1)});
}

// The input, and the first hidden state. No other kind of layer is fused.
static void lstm(const struct operands *o, struct operation *operation) {
    describe_lstm(operation, (struct lstm){size_from_end(&o->a, 3), size_from_end(&o->a, 2),
                                           size_from_end(&o->a, 1), size_from_end(&o->b, 1)});
}

#define TWO "RKNS_6TensorES3_"
#define THREE TWO "S3_"
#define SEVEN THREE "S3_S3_S3_S3_"
#define METHOD_TWO "RKNS_6TensorES4_"
#define METHOD_THREE METHOD_TWO "S4_"
#define DEPTHWISE TWO "N3c108ArrayRefIlEERKSt8optionalIS1_ES6_S6_S6_"
#define DEPTHWISE_BACKWARD THREE "N3c108ArrayRefIlEES6_S6_S6_St5arrayIb"
#define BIAS_AND_GEOMETRY "RKSt8optionalIS1_EN3c108ArrayRefIlEESA_SA_"

// clang-format off
const struct operator_row operator_rows[] = {
    {"12_convolution", TWO BIAS_AND_GEOMETRY "bSA_l", "rab.spdtog", convolution, NULL, IS_CORE},
    {"20convolution_backward",
     THREE "N3c1016OptionalArrayRefIlEENS4_8ArrayRefIlEES8_S8_bS8_lSt5arrayIbLm3EE",
     "rcab?---t-gm", convolution_gradients, NULL, IS_CORE | IS_BACKWARD},
    {"18mkldnn_convolution", TWO BIAS_AND_GEOMETRY "l", "rab.psdg", convolution, NULL, 0},
    {"28mkldnn_convolution_pointwise", TWO BIAS_AND_GEOMETRY "l",
     "rab.psdg", convolution, NULL, IS_FUSED},
    {"35mkldnn_convolution_pointwise_binary", THREE BIAS_AND_GEOMETRY "l",
     "ra.b.psdg", convolution, NULL, IS_FUSED},
    {"36mkldnn_convolution_pointwise_binary_",
     "RNS_6TensorERKS1_S4_RKSt8optionalIS1_EN3c108ArrayRefIlEESB_SB_l",
     ".ab.psdg", convolution, NULL, IS_FUSED},

    {"21structured_mm_out_cpu4impl", METHOD_TWO, ".ab", matrices, "mm", IS_CORE},
    {"22structured_bmm_out_cpu4impl", METHOD_TWO, ".ab", matrices, "bmm", IS_CORE},
    {"24structured_addmm_out_cpu4impl", METHOD_THREE, "..ab", matrices, "addmm", IS_CORE},
    {"26structured_baddbmm_out_cpu4impl", METHOD_THREE, "..ab", matrices, "baddbmm", IS_CORE},
    {"35structured_addmm_activation_out_cpu4impl", METHOD_THREE, "..ab", matrices, "addmm", 0},
    {"6addbmm", THREE, "r.ab", matrices, "addbmm", 0},
    {"7addbmm_", "RNS_6TensorERKS1_S4_", ".ab", matrices, "addbmm", 0},
    {"10addbmm_out", THREE, ".ab", matrices, "addbmm", 0},
    {"11_int_mm_cpu", TWO, "rab", matrices, "int_mm", 0},
    {"15_int_mm_out_cpu", TWO, "ab", matrices, "int_mm", 0},
    {"14_scaled_mm_cpu", TWO, "rab", matrices, "scaled_mm", 0},
    {"18_scaled_mm_out_cpu", TWO, "ab", matrices, "scaled_mm", 0},
    {"32structured__scaled_mm_cpu_v2_out4impl", METHOD_TWO, ".ab", matrices, "scaled_mm", 0},

    {"24structured_addmv_out_cpu4impl", METHOD_THREE, "..ab", linear, "mv", 0},
    {"3dot", TWO, "rab", linear, "dot", 0},
    {"4vdot", TWO, "rab", linear, "dot", 0},
    {"4addr", THREE, "r.ab", outer, "addr", 0},
    {"8addr_out", THREE, ".ab", outer, "addr", 0},

    {"13mkldnn_linear", TWO, "rab", linear, "linear", 0},
    {"23mkldnn_linear_pointwise", TWO, "rab", linear, "linear", IS_FUSED},
    {"30mkldnn_linear_pointwise_binary", THREE, "ra.b", linear, "linear", IS_FUSED},
    {"10mkl_linear", THREE, "ra.b", linear, "linear", IS_FUSED},
    {"28mkldnn_linear_backward_input", "N3c108ArrayRefIlEERKNS_6TensorES6_",
     "r-ab", linear, "linear", IS_BACKWARD},
    {"30mkldnn_linear_backward_weights", THREE, "ra.b", linear, "linear", IS_BACKWARD},

    {"39_scaled_dot_product_flash_attention_cpu", THREE, "rabc", attention, NULL, 0},
    {"48_scaled_dot_product_flash_attention_cpu_backward", THREE "S3_",
     "r.abc", attention, NULL, IS_BACKWARD},
    {"48_scaled_dot_product_flash_attention_backward_cpu", THREE "S3_",
     "r.abc", attention, NULL, IS_BACKWARD},
    {"16mkldnn_rnn_layer", SEVEN, "ra....b", lstm, NULL, 0},
    {"25mkldnn_rnn_layer_backward", SEVEN, "ra....b", lstm, NULL, IS_BACKWARD},

    {"21conv_depthwise2d_cuda", DEPTHWISE, "rab-.spd", depthwise, NULL, IS_CUDA_KERNEL},
    {"21conv_depthwise3d_cuda", DEPTHWISE, "rab-.spd", depthwise, NULL, IS_CUDA_KERNEL},
    {"30conv_depthwise2d_backward_cuda", DEPTHWISE_BACKWARD,
     "rcab----m", depthwise, NULL, IS_CUDA_KERNEL | IS_BACKWARD},
    {"30conv_depthwise3d_backward_cuda", DEPTHWISE_BACKWARD,
     "rcab----m", depthwise, NULL, IS_CUDA_KERNEL | IS_BACKWARD},
    {"40_scaled_dot_product_flash_attention_cuda", THREE, "rabc", attention, NULL, IS_CUDA_KERNEL},
    {"40_scaled_dot_product_cudnn_attention_cuda", THREE, "rabc", attention, NULL, IS_CUDA_KERNEL},
    {"44_scaled_dot_product_efficient_attention_cuda", THREE,
     "rabc", attention, NULL, IS_CUDA_KERNEL},
    {"49_scaled_dot_product_flash_attention_backward_cuda", THREE "S3_",
     "r.abc", attention, NULL, IS_CUDA_KERNEL | IS_BACKWARD},
    {"49_scaled_dot_product_cudnn_attention_backward_cuda", THREE "S3_",
     "r.abc", attention, NULL, IS_CUDA_KERNEL | IS_BACKWARD},
    {"53_scaled_dot_product_efficient_attention_backward_cuda", THREE "S3_",
     "r.abc", attention, NULL, IS_CUDA_KERNEL | IS_BACKWARD},
    {"15_scaled_mm_cuda", TWO, "rab", matrices, "scaled_mm", IS_CUDA_KERNEL},
    {"19_scaled_mm_out_cuda", TWO, "ab", matrices, "scaled_mm", IS_CUDA_KERNEL},
    {"33structured__scaled_mm_cuda_v2_out4impl", METHOD_TWO,
     ".ab", matrices, "scaled_mm", IS_CUDA_KERNEL},
    {0},
};
// clang-format on

_Static_assert(sizeof operator_rows / sizeof *operator_rows <= MAX_OPERATOR_ROWS, "raise that");
