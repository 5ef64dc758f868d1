// Runs oneDNN's primitives in every direction. Each line's comment is what it should count.
#include <cstdio>
#include <dnnl.hpp>
#include <vector>

using namespace dnnl;
using dims = memory::dims;
using type = memory::data_type;

static engine cpu(engine::kind::cpu, 0);
static stream queue(cpu);

// Version 2 has one more step between a layer's sizes and its primitive.
#if DNNL_VERSION_MAJOR == 2
#define PLAN(kind, ...) kind::primitive_desc(kind::desc(__VA_ARGS__), cpu)
#define PLAN_BACKWARD(kind, hint, ...) kind::primitive_desc(kind::desc(__VA_ARGS__), cpu, hint)
#else
#define PLAN(kind, ...) kind::primitive_desc(cpu, __VA_ARGS__)
#define PLAN_BACKWARD(kind, hint, ...) kind::primitive_desc(cpu, __VA_ARGS__, hint)
#endif

static memory::desc dense(const dims &sizes, type of = type::f32) {
    dims strides(sizes.size(), 1);
    for (size_t i = sizes.size() - 1; i > 0; i--)
        strides[i - 1] = strides[i] * sizes[i];
    return {sizes, of, strides};
}

static memory zeros(const memory::desc &layout) {
    return {layout, cpu, calloc(1, layout.get_size())};
}

struct operands {
    memory::desc source, weights, result;

    std::unordered_map<int, memory> forward() const {
        return {{DNNL_ARG_SRC, zeros(source)},
                {DNNL_ARG_WEIGHTS, zeros(weights)},
                {DNNL_ARG_DST, zeros(result)}};
    }
    std::unordered_map<int, memory> data() const {
        return {{DNNL_ARG_DIFF_SRC, zeros(source)},
                {DNNL_ARG_WEIGHTS, zeros(weights)},
                {DNNL_ARG_DIFF_DST, zeros(result)}};
    }
    std::unordered_map<int, memory> gradient() const {
        return {{DNNL_ARG_SRC, zeros(source)},
                {DNNL_ARG_DIFF_WEIGHTS, zeros(weights)},
                {DNNL_ARG_DIFF_DST, zeros(result)}};
    }
};

#define LAYOUTS(o) (o).source, (o).weights, (o).result

#define CONVOLVE(kind, in, w, out, stride, padding) \
    do { \
        operands o = {dense in, dense w, dense out}; \
        dims s = dims stride, p = dims padding; \
        auto how = algorithm::kind##_direct; \
        auto plan = PLAN(kind##_forward, prop_kind::forward_training, how, LAYOUTS(o), s, p, p); \
        primitive(plan).execute(queue, o.forward()); \
        primitive(PLAN_BACKWARD(kind##_backward_data, plan, how, LAYOUTS(o), s, p, p)) \
            .execute(queue, o.data()); \
        primitive(PLAN_BACKWARD(kind##_backward_weights, plan, how, LAYOUTS(o), s, p, p)) \
            .execute(queue, o.gradient()); \
    } while (0)

// clang-format off
static void recur() {
    auto any = [](const dims &sizes) { return memory::desc(sizes, type::f32, memory::format_tag::any); };
    memory::desc none, steps = dense({2, 3, 4}), weights = any({1, 1, 4, 4, 4});
    auto plan = PLAN(lstm_forward, prop_kind::forward_inference, rnn_direction::unidirectional_left2right,
                     steps, none, none, weights, weights, dense({1, 1, 4, 4}), steps, none, none);
    primitive(plan).execute(queue, {{DNNL_ARG_SRC_LAYER, zeros(steps)}, {DNNL_ARG_DST_LAYER, zeros(steps)},
                                    {DNNL_ARG_BIAS, zeros(plan.bias_desc())},
                                    {DNNL_ARG_WEIGHTS_LAYER, zeros(plan.weights_layer_desc())},
                                    {DNNL_ARG_WEIGHTS_ITER, zeros(plan.weights_iter_desc())}});
}

int main(int argc, char **) {
    if (argc > 1)
        recur();
    CONVOLVE(convolution, ({2, 4, 8, 8}), ({8, 4, 3, 3}), ({2, 8, 6, 6}), ({1, 1}), ({0, 0})); // conv2d 2*2*8*36*4*9, and 2 times that
    CONVOLVE(convolution, ({2, 4, 8, 8}), ({2, 4, 2, 3, 3}), ({2, 8, 4, 4}), ({2, 2}), ({1, 1})); // conv2d 2*2*8*16*2*9, and 2 times that
    CONVOLVE(convolution, ({1, 2, 9}), ({3, 2, 5}), ({1, 3, 5}), (1, 1), (1, 0)); // conv1d 2*3*5*2*5, and 2 times that
    CONVOLVE(convolution, ({1, 2, 4, 5, 6}), ({3, 2, 1, 2, 3}), ({1, 3, 4, 4, 4}), (3, 1), (3, 0)); // conv3d 2*3*64*2*6, and 2 times that
    CONVOLVE(deconvolution, ({1, 3, 2, 2}), ({1, 3, 2, 2}), ({1, 1, 4, 4}), ({2, 2}), ({0, 0})); // conv_transpose2d 96, and 2 times that

    operands o = {dense({10, 5, 2, 3}), dense({20, 5, 2, 3}), dense({10, 20})};
    auto plan = PLAN(inner_product_forward, prop_kind::forward_training, LAYOUTS(o));
    primitive(plan).execute(queue, o.forward()); // linear 12000
    primitive(PLAN_BACKWARD(inner_product_backward_data, plan, LAYOUTS(o))).execute(queue, o.data()); // linear 12000 backward
    primitive(PLAN_BACKWARD(inner_product_backward_weights, plan, LAYOUTS(o))).execute(queue, o.gradient()); // linear 12000 backward
    try { primitive(plan).execute(queue, {}); } catch (const error &) { puts("refused"); }

    o = {dense({7, 10, 30}), dense({1, 30, 20}), dense({7, 10, 20})};
    primitive(PLAN(matmul, LAYOUTS(o))).execute(queue, o.forward()); // matmul 7*12000
    o = {dense({10, 30}, type::u8), dense({30, 20}, type::s8), dense({10, 20}, type::s32)};
    primitive(PLAN(matmul, LAYOUTS(o))).execute(queue, o.forward()); // matmul 12000
    o = {dense({10, 30}), dense({30, 20}), dense({10, 20})};
    auto any_rows = PLAN(matmul, dense({DNNL_RUNTIME_DIM_VAL, 30}), o.weights, dense({DNNL_RUNTIME_DIM_VAL, 20}));
    primitive(any_rows).execute(queue, o.forward()); // matmul 12000
    memory from = zeros(o.source), to = zeros(o.source);
    reorder(from, to).execute(queue, from, to);

    static float a[600], c[200];
    static int8_t bytes[600];
    static int32_t sums[200], offset;
    dnnl_sgemm('N', 'N', 10, 20, 30, 1, a, 30, a, 20, 0, c, 20); // sgemm 12000
    dnnl_gemm_u8s8s32('N', 'N', 'F', 10, 20, 30, 1, (uint8_t *)bytes, 30, 0, bytes, 20, 0, 0, sums, 20, &offset); // gemm_u8s8s32 12000
    dnnl_gemm_s8s8s32('N', 'N', 'F', 10, 20, 30, 1, bytes, 30, 0, bytes, 20, 0, 0, sums, 20, &offset); // gemm_s8s8s32 12000
    printf("%d\n", dnnl_sgemm('N', 'N', 10, 20, 30, 1, a, 1, a, 20, 0, c, 20));
}
// clang-format on
