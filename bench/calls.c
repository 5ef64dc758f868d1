// Times BLAS calls: calls ROUTINE SIZE CALLS THREADS. Prints the nanoseconds of one call in the
// fastest of several rounds, and the peak resident memory in KiB.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ROUNDS 10
#define MAX_THREADS 8
#define PAGE 4096

double ddot_(const int *n, const double *x, const int *incx, const double *y, const int *incy);
void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc, size_t transa_length,
            size_t transb_length);

static const char *routine;
static int size;
static long calls;
static pthread_barrier_t round_start;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void make_calls(long count, double *a, double *c) {
    const int n = size;
    const int one = 1;
    const double alpha = 1;
    const double beta = 0;
    if (strcmp(routine, "ddot") == 0) {
        for (long i = 0; i < count; i++)
            ddot_(&n, a, &one, a, &one);
    } else if (strcmp(routine, "varying") == 0) {
        for (long i = 0; i < count; i++)
            ddot_(&(int){1 + (int)(i & (n - 1))}, a, &one, a, &one);
    } else {
        for (long i = 0; i < count; i++)
            dgemm_("N", "N", &n, &n, &n, &alpha, a, &n, a, &n, &beta, c, &n, 1, 1);
    }
}

static void *work(void *result) {
    // Placed alike in every run: a tiny kernel's speed depends on where its operands lie.
    size_t stride = ((size_t)size * (size_t)size * sizeof(double) / PAGE + 1) * PAGE;
    double *a = memset(aligned_alloc(PAGE, 3 * stride), 0, 3 * stride);
    double *fastest = result;
    *fastest = 1e300;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&round_start);
        double start = now();
        make_calls(calls / ROUNDS, a, a + (stride + PAGE / 2) / sizeof *a);
        double each = (now() - start) * ROUNDS / (double)calls;
        *fastest = each < *fastest ? each : *fastest;
    }
    free(a);
    return NULL;
}

static long peak_memory(void) {
    char line[256];
    long kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kibibytes = strtol(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return kibibytes;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    routine = argv[1];
    size = (int)strtol(argv[2], NULL, 10);
    calls = strtol(argv[3], NULL, 10);
    int count = (int)strtol(argv[4], NULL, 10);
    pthread_t threads[MAX_THREADS];
    double fastest[MAX_THREADS];
    pthread_barrier_init(&round_start, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, &fastest[i]);
    double sum = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += fastest[i];
    }
    printf("%.3f %ld\n", sum / count, peak_memory());
    return 0;
}
