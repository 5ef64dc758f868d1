// The least that any counter can cost: a shim that adds to a per-thread total and forwards.
#include <dlfcn.h>
#include <stddef.h>

typedef double dot_function(const int *, const double *, const int *, const double *, const int *);
typedef void gemm_function(const char *, const char *, const int *, const int *, const int *,
                           const double *, const double *, const int *, const double *, const int *,
                           const double *, double *, const int *, size_t, size_t);

dot_function ddot_;
gemm_function dgemm_;

__attribute__((tls_model("initial-exec"))) __thread unsigned long long floor_flops;
static dot_function *real_ddot;
static gemm_function *real_dgemm;

__attribute__((constructor)) static void find_real(void) {
    real_ddot = dlsym(RTLD_NEXT, "ddot_");
    real_dgemm = dlsym(RTLD_NEXT, "dgemm_");
}

double ddot_(const int *n, const double *x, const int *incx, const double *y, const int *incy) {
    floor_flops += 2ULL * *n;
    return real_ddot(n, x, incx, y, incy);
}

void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc, size_t transa_length,
            size_t transb_length) {
    floor_flops += 2ULL * *m * *n * *k;
    real_dgemm(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, transa_length,
               transb_length);
}
