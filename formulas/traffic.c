#include "formulas/traffic.h"

#include <string.h>

#include "formulas/kinds.h"
#include "formulas/layers.h"
#include "formulas/routine.h"

#define MOST_SIZES 5
// So that no product below overflows.
#define LARGEST_SIZE ((int64_t)1 << 40)

// Sizes joined by x, as in 10x20x30.
struct sizes {
    int count;
    int64_t at[MOST_SIZES];
};

static struct sizes read_sizes(const char *text) {
    struct sizes sizes = {0};
    while (text && *text >= '0' && *text <= '9' && sizes.count < MOST_SIZES) {
        int64_t size = 0;
        for (; *text >= '0' && *text <= '9' && size < LARGEST_SIZE; text++)
            size = size * 10 + (*text - '0');
        sizes.at[sizes.count++] = size;
        text = *text == 'x' ? text + 1 : NULL;
    }
    return sizes;
}

// What follows a label such as "k=" at the start of a word, or NULL.
static const char *after(const char *shape, const char *label) {
    for (const char *at = shape; (at = strstr(at, label)); at++)
        if (at == shape || at[-1] == ' ' || *label == '-')
            return at + strlen(label);
    return NULL;
}

static flops_t size_named(const char *shape, const char *label, flops_t otherwise) {
    struct sizes sizes = read_sizes(after(shape, label));
    return sizes.count ? (flops_t)sizes.at[0] : otherwise;
}

static flops_t product_of(struct sizes sizes, int first) {
    flops_t product = 1;
    for (int i = first; i < sizes.count; i++)
        product = flops_multiply(product, (flops_t)sizes.at[i]);
    return product;
}

// Each gradient that is computed moves as much as the forward pass.
static flops_t convolution_elements(const char *routine, const char *shape, flops_t flops) {
    struct sizes in = read_sizes(shape);
    struct sizes out = read_sizes(after(shape, "->"));
    flops_t weights = flops_multiply((flops_t)in.at[1] * (flops_t)out.at[0] /
                                         (size_named(shape, "groups=", 1) ?: 1),
                                     product_of(read_sizes(after(shape, "k=")), 0));
    if (!in.count)
        return 0;
    flops_t positions = strstr(routine, "transpose") ? product_of(in, 2) : product_of(out, 1);
    flops_t forward = flops_multiply(flops_multiply(weights, positions), 2 * (flops_t)in.at[0]);
    flops_t elements = flops_add(flops_add(product_of(in, 0), weights),
                                 flops_multiply((flops_t)in.at[0], product_of(out, 0)));
    return flops_multiply(elements, forward && flops >= 2 * forward ? 2 : 1);
}

// Backward, the gradients double it.
static flops_t attention_elements(const char *shape, flops_t flops) {
    struct sizes q = read_sizes(shape);
    flops_t keys = size_named(shape, "keys=", 0);
    flops_t widths = (flops_t)q.at[3] + size_named(shape, "dv=", (flops_t)q.at[3]);
    flops_t per_row = flops_multiply((flops_t)q.at[0] * (flops_t)q.at[1], widths);
    flops_t forward = flops_multiply(per_row, 2 * (flops_t)q.at[2] * keys);
    return flops_multiply(per_row, ((flops_t)q.at[2] + keys) * (flops > forward ? 2 : 1));
}

static flops_t lstm_elements(const char *shape, flops_t flops) {
    struct sizes in = read_sizes(shape);
    flops_t hidden = size_named(shape, "hidden=", 0);
    bool backward =
        flops > price_lstm((struct lstm){in.at[0], in.at[1], in.at[2], (int64_t)hidden}, false);
    return flops_multiply((flops_t)in.at[2] + hidden,
                          ((flops_t)in.at[0] * (flops_t)in.at[1] + 4 * hidden) *
                              (backward ? 2 : 1));
}

// How many times a routine moves each kind of operand. The first whose name is part of the
// routine's applies. The triangle is of order n, or m if it stands on the left.
static const struct operands {
    char name[8];
    uint8_t m_by_n, n_by_k, m_by_k, triangle, n_by_nrhs, m_vector, n_vector;
} table[] = {
    // clang-format off
    {"gemmt", .n_by_k = 2, .triangle = 1},
    {"syr2k", .n_by_k = 2, .triangle = 1},  {"her2k", .n_by_k = 2, .triangle = 1},
    {"syrk", .n_by_k = 1, .triangle = 1},   {"herk", .n_by_k = 1, .triangle = 1},
    {"symm", .m_by_n = 2, .triangle = 1},   {"hemm", .m_by_n = 2, .triangle = 1},
    {"trmm", .m_by_n = 2, .triangle = 1},   {"trsm", .m_by_n = 2, .triangle = 1},
    {"gemv", .m_by_n = 1, .m_vector = 1, .n_vector = 1},
    {"symv", .triangle = 1, .n_vector = 2}, {"hemv", .triangle = 1, .n_vector = 2},
    {"spmv", .triangle = 1, .n_vector = 2}, {"hpmv", .triangle = 1, .n_vector = 2},
    {"trmv", .triangle = 1, .n_vector = 2}, {"trsv", .triangle = 1, .n_vector = 2},
    {"getrf", .m_by_n = 2}, {"getri", .m_by_n = 2}, {"geqrf", .m_by_n = 2}, {"gerqf", .m_by_n = 2},
    {"gesvd", .m_by_n = 2}, {"gesdd", .m_by_n = 2}, {"geev", .m_by_n = 2},  {"orgqr", .m_by_n = 2},
    {"syev", .m_by_n = 1, .triangle = 1},   {"heev", .m_by_n = 1, .triangle = 1},
    {"potrf", .triangle = 2}, {"potri", .triangle = 2}, {"trtri", .triangle = 2},
    {"getrs", .m_by_n = 1, .n_by_nrhs = 2}, {"gesv", .m_by_n = 2, .n_by_nrhs = 2},
    {"potrs", .triangle = 1, .n_by_nrhs = 2}, {"posv", .triangle = 2, .n_by_nrhs = 2},
    {"trtrs", .triangle = 1, .n_by_nrhs = 2},
    {"ger", .m_by_n = 2, .m_vector = 1, .n_vector = 1},
    {"syr2", .triangle = 2, .n_vector = 2}, {"syr", .triangle = 2, .n_vector = 1},
    {"axp", .n_vector = 3},  {"dot", .n_vector = 2},  {"scal", .n_vector = 2},
    {"nrm2", .n_vector = 1}, {"asum", .n_vector = 1}, {"rot", .n_vector = 4},
    // clang-format on
};

static const struct operands *operands_of(const char *routine, int size_count) {
    static const struct operands product = {"", .m_by_n = 1, .n_by_k = 1, .m_by_k = 1};
    const struct routine *listed = routine_find(routine, strlen(routine));
    if (size_count == 3 && !(listed && routine_formula(listed)->lapack))
        return &product;
    for (size_t i = 0; listed && i < sizeof table / sizeof *table; i++)
        if (strcasestr(routine, table[i].name))
            return &table[i];
    return NULL;
}

static flops_t matrix_elements(const char *routine, const char *shape) {
    struct sizes sizes = read_sizes(shape);
    const struct operands *o = operands_of(routine, sizes.count);
    if (!o)
        return 0;
    flops_t n = sizes.count > 1 ? (flops_t)sizes.at[1] : size_named(shape, "n=", 0);
    flops_t m = sizes.count > 1 ? (flops_t)sizes.at[0] : size_named(shape, "m=", n);
    flops_t k = sizes.count > 2 ? (flops_t)sizes.at[2] : size_named(shape, "k=", 0);
    flops_t order = after(shape, "side=L") ? m : n;
    flops_t elements = o->m_by_n * m * n + o->n_by_k * n * k + o->m_by_k * m * k +
                       o->triangle * order * (order + 1) / 2 +
                       o->n_by_nrhs * n * size_named(shape, "nrhs=", 0) + o->m_vector * m +
                       o->n_vector * n;
    return flops_multiply(elements, size_named(shape, "batch=", 1));
}

// The input and the output. A real transform has half as many complex numbers as real ones.
static flops_t fft_elements(const char *routine, const char *type, const char *shape) {
    bool is_to_real = strstr(routine, "irfft") || strstr(routine, "C2R") || strstr(routine, "Z2D");
    flops_t points = flops_multiply(product_of(read_sizes(after(shape, "n=")), 0),
                                    size_named(shape, "batch=", 1));
    return flops_multiply(points, is_to_real && *type == 'c' ? 1 : 2);
}

// Each entry with an index of 32 bits, and the dense operand and the result.
static flops_t sparse_bits(const char *shape, flops_t bits, flops_t flops, bool is_complex) {
    struct sizes sizes = read_sizes(shape);
    flops_t m = (flops_t)sizes.at[0], n = (flops_t)sizes.at[1], k = (flops_t)sizes.at[2];
    // Each entry is used as many times as the size that the sparse one of the three lacks.
    flops_t uses =
        flops /
        (flops_multiply(size_named(shape, "nnz=", 0), size_named(shape, "batch=", 1)) ?: 1) /
        (is_complex ? 8 : 2);
    flops_t dense = uses == m && uses != n   ? m * (k + n)
                    : uses == k && uses != n ? k * (m + n)
                                             : n * (m + k);
    return flops_multiply(flops_add(flops_multiply(size_named(shape, "nnz=", 0), bits + 32),
                                    flops_multiply(dense, bits)),
                          size_named(shape, "batch=", 1));
}

flops_t call_bytes(const char *routine, const char *type, const char *shape, flops_t flops) {
    if (!type || !shape)
        return 0;
    // A type's name holds its bits.
    flops_t bits = (flops_t)read_sizes(strpbrk(type, "123456789")).at[0];
    enum work_kind kind = kind_of_work(routine, type);
    if (kind == KIND_SPARSE)
        return sparse_bits(shape, bits, flops, *type == 'c') / 8;
    flops_t elements = kind == KIND_FFT ? fft_elements(routine, type, shape)
                       : after(shape, "vectors=")
                           ? size_named(shape, "n=", 0) * size_named(shape, "vectors=", 0)
                       : after(shape, "->")      ? convolution_elements(routine, shape, flops)
                       : after(shape, "keys=")   ? attention_elements(shape, flops)
                       : after(shape, "hidden=") ? lstm_elements(shape, flops)
                                                 : matrix_elements(routine, shape);
    return flops_multiply(elements, bits) / 8;
}
