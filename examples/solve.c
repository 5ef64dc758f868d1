// A small program to try flopspy on: least squares by the normal equations, refined a few times.
//
//     cc -g -O2 examples/solve.c -o solve -lopenblas
//     flopspy run -- ./solve
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 2000, COLUMNS = 400, STEPS = 20 };

void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info, size_t length);
void dpotrs_(const char *uplo, const int *n, const int *nrhs, const double *a, const int *lda,
             double *b, const int *ldb, int *info, size_t length);

static double a[ROWS * COLUMNS], gram[COLUMNS * COLUMNS];
static double b[ROWS], residual[ROWS], x[COLUMNS], step[COLUMNS];
static const int n = COLUMNS, one = 1;

static int factor(void) {
    int info;
    cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, n, n, ROWS, 1, a, ROWS, a, ROWS, 0, gram,
                n);
    dpotrf_("L", &n, gram, &n, &info, 1);
    return info;
}

static double refine(void) {
    int info;
    cblas_dcopy(ROWS, b, 1, residual, 1);
    cblas_dgemv(CblasColMajor, CblasNoTrans, ROWS, n, -1, a, ROWS, x, 1, 1, residual, 1);
    cblas_dgemv(CblasColMajor, CblasTrans, ROWS, n, 1, a, ROWS, residual, 1, 0, step, 1);
    dpotrs_("L", &n, &one, gram, &n, step, &n, &info, 1);
    cblas_daxpy(n, 1, step, 1, x, 1);
    return cblas_dnrm2(ROWS, residual, 1);
}

int main(void) {
    for (int i = 0; i < ROWS * COLUMNS; i++)
        a[i] = drand48();
    for (int i = 0; i < ROWS; i++)
        b[i] = drand48();
    if (factor() != 0)
        return 1;
    double norm = 0;
    for (int i = 0; i < STEPS; i++)
        norm = refine();
    printf("residual %.6f\n", norm);
    return 0;
}
