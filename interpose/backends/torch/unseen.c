#include "interpose/backends/torch/unseen.h"

#include "interpose/backend/tripwire.h"
#include "interpose/bind/bind.h"
#include "interpose/state/run.h"

#define REGISTER_KERNEL "_ZNR5torch7Library5_implEPKcONS_11CppFunctionE"

static const struct blind_spot quantized = {"A quantized PyTorch operator",
                                            "Count the model before it is quantized."};
static const struct blind_spot fused = {"A prepacked or fused PyTorch operator",
                                        "Count the model without freezing or fusing it."};
static const struct blind_spot ragged = {
    "Attention or a grouped product whose sizes lie on the GPU", LOWER_BOUND};
static const struct blind_spot extension = {"An operator of a PyTorch extension", LOWER_BOUND};

static const struct watched_name functions[] = {
    {"_ZN2at6native11QConvoneDNN", &quantized},
    {"_ZN2at6native13QLinearOnednn", &quantized},
    {"_ZN2at6native23_weight_int4pack_mm_cpu", &quantized},
    {"_ZN2at6native23_weight_int8pack_mm_cpu", &quantized},
    {"_ZN2at6native26_dyn_quant_matmul_4bit_cpu", &quantized},
    {"_ZN2at6native25fbgemm_linear_fp16_weight", &quantized},
    {"_ZN2at6native25fbgemm_linear_int8_weight", &quantized},
    {"_ZN2at6native41fbgemm_linear_fp16_weight_fp32", &quantized},
    {"_ZN2at6native41fbgemm_linear_int8_weight_fp32", &quantized},
    {"_ZN18PackedLinearWeight13apply_dynamic", &quantized},
    {"_ZN22PackedLinearWeightFp1613apply_dynamic", &quantized},
    {"_ZN7qnnpack20qnnpackLinearDynamic", &quantized},
    {"_ZN2at6native24_weight_int4pack_mm_cuda", &quantized},
    {"_ZN2at6native24_weight_int8pack_mm_cuda", &quantized},
    {"_ZN2at6native20_mixed_dtypes_linear", &quantized},
    {"_ZN2at6native34_flash_attention_forward_quantized", &quantized},
    {"_ZN2at6native24_flash_attention_forward", &ragged},
    {"_ZN2at6native28_efficient_attention_forward", &ragged},
    {"_ZN2at6native43_flash_attention_forward_no_dropout", &ragged},
    {"_ZN2at6native16_grouped_mm_cuda", &ragged},
    {"_ZN2at6native23_scaled_grouped_mm_cuda", &ragged},
    {"_ZN2at6native41structured__scaled_grouped_mm_cuda", &ragged},
    {"_ZN2at6native26_sparse_semi_structured_mm", &unseen_sparse},
    {"_ZN2at6native29_sparse_semi_structured_addmm", &unseen_sparse},
    {"_ZN2at6native30_sparse_semi_structured_linear", &unseen_sparse},
    {"_ZN2at6native12_fft_c2c_mkl", &unseen_fft},
    {"_ZN2at6native12_fft_c2r_mkl", &unseen_fft},
    {"_ZN2at6native12_fft_r2c_mkl", &unseen_fft},
    {"_ZN2at6native22addmm_sparse_dense_cpu", &unseen_sparse},
    {"_ZN2at6native25s_addmm_sparse_dense_cpu_", &unseen_sparse},
    {"_ZN2at6native26addmm_out_sparse_dense_cpu", &unseen_sparse},
    {"_ZN2at6native31addmm_out_sparse_compressed_cpu", &unseen_sparse},
    {"_ZN2at6native29addmm_sparse_compressed_dense", &unseen_sparse},
    {"_ZN2at6native27addmv_out_sparse_compressed", &unseen_sparse},
    {"_ZN2at6native14bmm_sparse_cpu", &unseen_sparse},
    {"_ZN2at6native18bmm_out_sparse_cpu", &unseen_sparse},
    {"_ZN2at6native16hspmm_sparse_cpu", &unseen_sparse},
    {"_ZN2at6native20hspmm_out_sparse_cpu", &unseen_sparse},
    {"_ZN2at6native35triangular_solve_out_sparse_csr_cpu", &unseen_sparse},
    {"_ZN2at6native17_sspaddmm_out_cpu", &unseen_sparse},
    {"_ZN2at6native24sparse_sparse_matmul_cpu", &unseen_sparse},
    {"_ZN2at6native35sparse_sampled_addmm_sparse_csr_cpu", &unseen_sparse},
    {"_ZN2at6native37_sparse_mm_reduce_impl_sparse_csr_cpu", &unseen_sparse},
    {"_ZN5torch3jit5fuser6onednn14LlgaTensorImplC", &fused},
    {0},
};

// These export no function, so they are known by the names under which they are registered.
static const struct watched_name operators[] = {
    {"quantized::conv", &quantized},
    {"quantized::linear", &quantized},
    {"quantized::matmul", &quantized},
    {"quantized::quantized_", &quantized},
    {"aten::quantized_lstm", &quantized},
    {"aten::quantized_gru", &quantized},
    {"onednn::linear", &quantized},
    {"onednn::qconv", &quantized},
    {"onednn::qlinear", &quantized},
    {"prepacked::", &fused},
    {"mkldnn_prepacked::", &fused},
    {"mkldnn::_convolution_transpose_pointwise", &fused},
    {"torchvision::deform_conv2d", &extension},
    {0},
};
// If PyTorch was loaded first, those were registered unseen. The quantized ones reach these.
static const struct watched_name functions_if_late[] = {
    {"_ZN2at6native19quantize_per_tensorE", &quantized},
    {"_ZN2at6native20quantize_per_channelE", &quantized},
    {"_ZN2at6native22empty_affine_quantizedE", &quantized},
    {0},
};
static const struct watched_name operators_of_old_versions[] = {
    {"mkldnn::_convolution_pointwise", &fused},
    {"mkldnn::_linear_pointwise", &fused},
    {0},
};

// How a torch::CppFunction begins. Python and TorchScript call the boxed kernel.
struct kernel {
    uintptr_t dispatch_key;
    void *functor;
    void *boxed;
    void *unboxed;
};

static bool is_armed;
static bool counts_fused;

static struct object *object_of_code(const void *address) {
    struct object *object = bind_object_at((uintptr_t)address);
    return object && object_has_code_at(object, address) ? object : NULL;
}

// A kernel with only a boxed form may be the fallthrough, which PyTorch knows by its address.
static void watch_kernel(struct kernel *kernel, const struct blind_spot *spot) {
    struct object *object = object_of_code(kernel->boxed);
    if (object && object_of_code(kernel->unboxed))
        kernel->boxed = tripwire_around(object, kernel->boxed, spot);
}

static void *on_register_kernel(struct binding *binding, struct call_frame *frame) {
    const char *name = frame_pointer(frame, 1);
    // Packing and unpacking weights computes nothing.
    if (!is_armed || !name || strstr(strchr(name, ':') ?: name, "pack"))
        return binding->real;
    const struct blind_spot *spot = watched_find(operators, name);
    if (!spot && !counts_fused)
        spot = watched_find(operators_of_old_versions, name);
    if (spot)
        watch_kernel(frame_pointer(frame, 2), spot);
    return binding->real;
}

// torch_library_impl(library, name, kernel, ...), for extensions on the stable ABI.
static void *on_register_stable_kernel(struct binding *binding, struct call_frame *frame) {
    const char *name = frame_pointer(frame, 1);
    void *kernel = frame_pointer(frame, 2);
    struct object *object = name && strstr(name, "deform_conv2d") ? object_of_code(kernel) : NULL;
    if (object)
        frame->registers[2] = (uintptr_t)tripwire_around(object, kernel, &extension);
    return binding->real;
}

bool unseen_claim(const char *name, struct hook *hook) {
    if (name[0] != '_') {
        *hook = (struct hook){.handle = on_register_stable_kernel, .words = 5};
        return starts_with(name, "torch_library_impl") ||
               starts_with(name, "aoti_torch_library_impl");
    }
    if (name[3] == 'R' && starts_with(name, REGISTER_KERNEL)) {
        *hook = (struct hook){.handle = on_register_kernel, .words = 4};
        return true;
    }
    static struct name_filter filter = {.table = functions};
    static struct name_filter late_filter = {.table = functions_if_late};
    return tripwire_hook(filter_find(&filter, name)
                             ?: run.is_catching_up ? filter_find(&late_filter, name)
                                                   : NULL,
                         hook);
}

void unseen_arm(bool counts_fused_operators) {
    is_armed = true;
    counts_fused = counts_fused_operators;
}
