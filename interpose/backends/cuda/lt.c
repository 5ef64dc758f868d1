// cublasLtMatmul, whose sizes are in descriptors.
#include "interpose/backend/layers.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/types.h"

enum { WORD_OPERATION = 1, WORD_A = 4, WORD_D = 11, WORD_STREAM = 15 };

static const struct blind_spot unreadable = {"A cublasLtMatmul whose sizes are not on the host",
                                             LOWER_BOUND};

// The getters insist on the exact size.
#define LAYOUT(layout, what, out) \
    CUDA_ASK(binding->object, cublasLtMatrixLayoutGetAttribute, layout, what, out, sizeof *(out), \
             &(size_t){0})
#define OPERATION(what, out) \
    CUDA_ASK(binding->object, cublasLtMatmulDescGetAttribute, descriptor, what, out, \
             sizeof *(out), &(size_t){0})

enum answer describe_lt_matmul(const struct binding *binding, const struct call_frame *frame,
                               struct operation *operation) {
    void *descriptor = frame_pointer(frame, WORD_OPERATION);
    void *a = frame_pointer(frame, WORD_A);
    void *d = frame_pointer(frame, WORD_D);
    if (!descriptor || !a || !d)
        return ANSWER_PASS_ON;
    struct product product = {0};
    int32_t transposed = NV_CUBLAS_OP_N;
    int32_t b_transposed = NV_CUBLAS_OP_N;
    int32_t compute_type = NO_COMPUTE_TYPE;
    int32_t data_type = -1;
    int32_t batch = 0;
    bool is_read = OPERATION(NV_CUBLASLT_MATMUL_DESC_TRANSA, &transposed) &&
                   OPERATION(NV_CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, &compute_type) &&
                   LAYOUT(a, NV_CUBLASLT_MATRIX_LAYOUT_TYPE, &data_type) &&
                   LAYOUT(a,
                          transposed == NV_CUBLAS_OP_N ? NV_CUBLASLT_MATRIX_LAYOUT_COLS
                                                       : NV_CUBLASLT_MATRIX_LAYOUT_ROWS,
                          &product.k) &&
                   LAYOUT(d, NV_CUBLASLT_MATRIX_LAYOUT_ROWS, &product.m) &&
                   LAYOUT(d, NV_CUBLASLT_MATRIX_LAYOUT_COLS, &product.n) &&
                   LAYOUT(d, NV_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch);
    (void)OPERATION(NV_CUBLASLT_MATMUL_DESC_TRANSB, &b_transposed);
    int32_t mode = 0;
    if (batch > 1 || !product.m)
        (void)LAYOUT(d, NV_CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, &mode);
    if (!is_read || mode == NV_CUBLASLT_BATCH_MODE_GROUPED)
        blind_spot_warn(&unreadable);
    else
        product.batch = batch;

    const char *type = cuda_type(data_type);
    describe_product(operation, "cublasLtMatmul", product);
    operation->shape = "%dx%dx%d batch=%o %t";
    operation->sizes[operation->size_count++] =
        shape_transposes(cuda_transpose(transposed), cuda_transpose(b_transposed));
    operation->flops = flops_multiply(operation->flops, is_complex(type) ? 4 : 1);
    operation->type = type;
    operation->is_on_gpu = true;
    operation->precision = product_precision(type, compute_type, 0);
    operation->stream = frame_pointer(frame, WORD_STREAM);
    return ANSWER_COUNT;
}
