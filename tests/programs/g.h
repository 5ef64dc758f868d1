// What the small test programs share. G is one dgemm of 10×20×30: 12,000 FLOPs.
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef INT
#define INT int
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef void gemm_function(const char *transa, const char *transb, const INT *m, const INT *n,
                           const INT *k, const double *alpha, const double *a, const INT *lda,
                           const double *b, const INT *ldb, const double *beta, double *c,
                           const INT *ldc);
gemm_function dgemm_;
double ddot_(const INT *n, const double *x, const INT *incx, const double *y, const INT *incy);

#ifdef __cplusplus
}
#endif

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            _exit(99); \
        } \
    } while (0)

// Multiplies matrices of ones. A macro, so that the call is on the line that uses it.
#define GEMM(function, rows, columns, depth, leading) \
    do { \
        INT m_ = (rows), n_ = (columns), k_ = (depth), lda_ = (leading), ldc_ = m_ > 0 ? m_ : 1; \
        size_t size_ = (size_t)(ldc_ + n_) * (size_t)k_; \
        double one_ = 1, zero_ = 0, a_[size_], c_[ldc_ * n_]; \
        for (size_t i_ = 0; i_ < size_; i_++) \
            a_[i_] = 1; \
        (function)("N", "N", &m_, &n_, &k_, &one_, a_, &lda_, a_, &k_, &zero_, c_, &ldc_); \
        CHECK(m_ <= 0 || lda_ < m_ || c_[m_ * n_ - 1] == (double)k_); \
    } while (0)

#define G_WITH(function) GEMM(function, 10, 20, 30, 10)
#define G() G_WITH(dgemm_)

// 2,000,000 FLOPs: big enough to get a stack.
#define BIG() GEMM(dgemm_, 100, 100, 100, 100)

// Enough calls from one line for the last to take the hot path.
#define WARM 40
#define REPEAT(count) for (volatile int repeat = 0; repeat < (count); repeat++)
