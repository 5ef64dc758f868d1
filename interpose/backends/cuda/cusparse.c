// cuSPARSE's generic interface, whose descriptors hold their sizes on the host.
#include "interpose/backend/claims.h"
#include "interpose/backend/layers.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/types.h"

// Positions of words. The handle comes first, and then how the first factor is transposed.
struct operands {
    uint8_t sparse;
    uint8_t dense; // the result, or a vector that has its type; for SDDMM the first factor
    enum { OF_VECTOR, OF_MATRIX, SAMPLED } form;
};

struct dense {
    int64_t rows, columns;
    int type, batch;
};

static bool read_dense(const struct object *library, const void *descriptor, bool is_vector,
                       struct dense *dense) {
    const void *values;
    int64_t stride;
    int order;
    *dense = (struct dense){.columns = 1, .batch = 1};
    return descriptor &&
           (is_vector ? CUDA_ASK(library, cusparseDnVecGet, descriptor, &dense->rows, &values,
                                 &dense->type)
                      : CUDA_ASK(library, cusparseDnMatGet, descriptor, &dense->rows,
                                 &dense->columns, &stride, &values, &dense->type, &order) &&
                            CUDA_ASK(library, cusparseDnMatGetStridedBatch, descriptor,
                                     &dense->batch, &stride));
}

// In the blocked ELL format, what cuSPARSE gives as the entries is not their number.
static bool read_sparse(const struct object *library, const void *descriptor, int64_t *rows,
                        int64_t *columns, int64_t *entries) {
    int format, ignored;
    int64_t block, width;
    const void *array;
    if (!CUDA_ASK(library, cusparseSpMatGetFormat, descriptor, &format))
        return false;
    if (format != NV_CUSPARSE_FORMAT_BLOCKED_ELL)
        return CUDA_ASK(library, cusparseSpMatGetSize, descriptor, rows, columns, entries);
    if (!CUDA_ASK(library, cusparseBlockedEllGet, descriptor, rows, columns, &block, &width, &array,
                  &array, &ignored, &ignored, &ignored))
        return false;
    *entries = *rows * width;
    return true;
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    const struct entry_point *entry = entry_point_of(binding);
    const struct operands *operands = entry->data;
    const struct object *library = binding->object;
    const void *sparse = frame_pointer(frame, operands->sparse);
    int64_t rows, columns, entries;
    int batch = 1;
    struct dense dense;
    if (!frame_pointer(frame, 0) || !sparse)
        return ANSWER_PASS_ON;
    if (!read_sparse(library, sparse, &rows, &columns, &entries) ||
        !read_dense(library, frame_pointer(frame, operands->dense), operands->form == OF_VECTOR,
                    &dense))
        return cannot_price(&unseen_sparse);
    (void)CUDA_ASK(library, cusparseSpMatGetStridedBatch, sparse, &batch);
    (void)CUDA_ASK(library, cusparseGetStream, frame_pointer(frame, 0), &operation->stream);
    batch = dense.batch > batch ? dense.batch : batch;
    bool is_plain = (int)frame_word(frame, 1) == NV_CUSPARSE_OPERATION_NON_TRANSPOSE;
    struct product product =
        operands->form == SAMPLED
            ? (struct product){1, rows, columns, is_plain ? dense.columns : dense.rows}
            : (struct product){1, is_plain ? rows : columns, dense.columns,
                               is_plain ? columns : rows};
    describe_sparse(operation, entry->name, product, entries,
                    operands->form == SAMPLED ? product.k : product.n);
    describe_sizes(operation, "%dx%dx%d nnz=%d batch=%o", product.m, product.n, product.k, entries,
                   batch > 1 ? batch : 0);
    operation->flops = flops_multiply(operation->flops, (flops_t)batch);
    describe_type(operation, cuda_type(dense.type));
    operation->is_on_gpu = true;
    return ANSWER_COUNT;
}

#define ROUTINE(name, words, ...) \
    { \
        name, words, describe, FAILS_BY_STATUS, &(const struct operands) { \
            __VA_ARGS__ \
        } \
    }

static const struct entry_point entry_points[] = {
    ROUTINE("cusparseSpMV", 10, 3, 4, OF_VECTOR),
    ROUTINE("cusparseSpSV_solve", 9, 3, 4, OF_VECTOR),
    ROUTINE("cusparseSpMM", 11, 4, 7, OF_MATRIX),
    ROUTINE("cusparseSpSM_solve", 10, 4, 6, OF_MATRIX),
    ROUTINE("cusparseSDDMM", 11, 7, 4, SAMPLED),
    {0},
};

// Whole names, or after the letter of a type.
static const char *const unpriced[] = {
    "SpGEMM_compute",
    "SpGEMMreuse_compute",
    "SpMMOp",
    "SpMVOp",
    "SpVV",
    "gemvi",
    "bsrmv",
    "bsrxmv",
    "bsrmm",
    "bsrsv2_solve",
    "bsrsm2_solve",
    "csrsv2_solve",
    "csrsm2_solve",
    "csrilu02",
    "bsrilu02",
    "csric02",
    "bsric02",
    "gtsv2",
    "gtsv2_nopivot",
    "gtsv2StridedBatch",
    "gtsvInterleavedBatch",
    "gpsvInterleavedBatch",
};

bool cusparse_claim(const char *name, struct hook *hook) {
    const char *rest = name + strlen("cusparse");
    for (size_t i = 0; *rest && i < sizeof unpriced / sizeof *unpriced; i++)
        if (strcmp(rest, unpriced[i]) == 0 || strcmp(rest + 1, unpriced[i]) == 0)
            return tripwire_hook(&unseen_sparse, hook);
    return entry_point_claim(entry_points, name, hook);
}
