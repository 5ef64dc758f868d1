#include "interpose/backends/torch/unseen.h"

#include "interpose/backend/tripwire.h"

static const struct blind_spot quantized = {"A quantized PyTorch operator",
                                            "Count the model before it is quantized."};
static const struct blind_spot fused = {"A prepacked or fused PyTorch operator",
                                        "Count the model without freezing or fusing it."};
static const struct blind_spot ragged = {
    "Attention or a grouped product whose sizes lie on the GPU", LOWER_BOUND};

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

bool unseen_claim(const char *name, struct hook *hook) {
    static struct name_filter filter = {.table = functions};
    return tripwire_hook(filter_find(&filter, name), hook);
}
