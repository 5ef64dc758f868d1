#include "interpose/cuda/types.h"

#include <string.h>
#include <unistd.h>

#include "interpose/cuda/api.h"
#include "ledger/settings.h"

#define BASIC_MATH_MODES 3

static const struct gpu_type other = {"other", PRECISION_OTHER};
static const struct gpu_type types[] = {
    [NV_CUDA_R_32F] = {"float32", PRECISION_FP32},
    [NV_CUDA_C_32F] = {"complex64", PRECISION_FP32},
    [NV_CUDA_R_64F] = {"float64", PRECISION_FP64},
    [NV_CUDA_C_64F] = {"complex128", PRECISION_FP64},
    [NV_CUDA_R_16F] = {"float16", PRECISION_16_BIT},
    [NV_CUDA_C_16F] = {"complex32", PRECISION_16_BIT},
    [NV_CUDA_R_16BF] = {"bfloat16", PRECISION_16_BIT},
    [NV_CUDA_C_16BF] = {"complex_bfloat16", PRECISION_16_BIT},
    [NV_CUDA_R_8I] = {"int8", PRECISION_INT8},
    [NV_CUDA_C_8I] = {"complex_int8", PRECISION_INT8},
    [NV_CUDA_R_8U] = {"uint8", PRECISION_INT8},
    [NV_CUDA_R_32I] = {"int32", PRECISION_OTHER},
    [NV_CUDA_R_8F_E4M3] = {"float8_e4m3", PRECISION_FP8},
    [NV_CUDA_R_8F_E5M2] = {"float8_e5m2", PRECISION_FP8},
    [NV_CUDA_R_4F_E2M1] = {"float4_e2m1", PRECISION_OTHER},
};

struct gpu_type cuda_type(int cuda_data_type) {
    size_t index = (size_t)cuda_data_type;
    return index < sizeof types / sizeof *types && types[index].name ? types[index] : other;
}

struct gpu_type gpu_type_named(const char *name) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].name && strcmp(types[i].name, name) == 0)
            return types[i];
    return (struct gpu_type){name, PRECISION_OTHER};
}

// cuBLAS reads these once, too.
static bool environment_emulates(enum precision precision) {
    static const char *const variables[] = {[PRECISION_FP64] = "CUBLAS_EMULATE_DOUBLE_PRECISION",
                                            [PRECISION_FP32] = "CUBLAS_EMULATE_SINGLE_PRECISION"};
    static _Atomic char known[2];
    if (!known[precision]) {
        const char *value = environment_find(environ, variables[precision]);
        known[precision] = value && *value == '1' ? 'y' : 'n';
    }
    return known[precision] == 'y';
}

enum precision product_precision(struct gpu_type type, int compute_type, int math_mode) {
    if (type.precision == PRECISION_FP64)
        return compute_type == NV_CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT ||
                       (math_mode & NV_CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH) ||
                       environment_emulates(PRECISION_FP64)
                   ? PRECISION_EMULATED
                   : PRECISION_FP64;
    if (type.precision != PRECISION_FP32 || compute_type == NV_CUBLAS_COMPUTE_32F_PEDANTIC)
        return type.precision;
    int basic_mode = math_mode & BASIC_MATH_MODES;
    if (compute_type == NV_CUBLAS_COMPUTE_32F_FAST_16F ||
        compute_type == NV_CUBLAS_COMPUTE_32F_FAST_16BF || basic_mode == NV_CUBLAS_TENSOR_OP_MATH)
        return PRECISION_16_BIT;
    if (compute_type == NV_CUBLAS_COMPUTE_32F_FAST_TF32 ||
        basic_mode == NV_CUBLAS_TF32_TENSOR_OP_MATH)
        return PRECISION_TF32;
    return compute_type == NV_CUBLAS_COMPUTE_32F_EMULATED_16BFX9 ||
                   (math_mode & NV_CUBLAS_FP32_EMULATED_BF16X9_MATH) ||
                   environment_emulates(PRECISION_FP32)
               ? PRECISION_EMULATED
               : PRECISION_FP32;
}
