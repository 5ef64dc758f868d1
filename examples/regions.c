// Regions, steps and a scoped budget in C. It runs with or without flopspy:
//
//     cc -g regions.c -o regions -lblas && flopspy run ./regions
#include <flopspy.h>
#include <stdio.h>

#define N 200

void dgemv_(const char *trans, const int *m, const int *n, const double *alpha, const double *a,
            const int *lda, const double *x, const int *incx, const double *beta, double *y,
            const int *incy);

static double a[N * N], x[N], y[N];

static void ask_to_stop(void *should_stop) {
    *(int *)should_stop = 1;
}

static void iterate(void) {
    flopspy_region_begin("multiply");
    dgemv_("N", &(int){N}, &(int){N}, &(double){1}, a, &(int){N}, x, &(int){1}, &(double){0}, y,
           &(int){1});
    flopspy_region_end();

    flopspy_region_begin("relax");
    for (int i = 0; i < N; i++)
        x[i] += 0.5 * (1 - y[i]);
    flopspy_add_flops("relax", 3 * N);
    flopspy_region_end();
}

int main(void) {
    for (int i = 0; i < N * N; i++)
        a[i] = 1.0 / N;
    int should_stop = 0;
    int steps = 0;
    int budget = flopspy_budget_begin(5e6, ask_to_stop, &should_stop);
    flopspy_region_begin("solve");
    for (; steps < 100 && !should_stop; steps++) {
        iterate();
        flopspy_step();
    }
    flopspy_region_end();
    flopspy_budget_end(budget);
    printf("%d steps, %.0f FLOPs\n", steps, flopspy_read(FLOPSPY_PROCESS).flops);
    return 0;
}
