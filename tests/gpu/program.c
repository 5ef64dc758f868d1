// A CUDA program for a real device: program probe|count|time|overhead
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BIG 4096
#define MUST(call) must(call, #call)

static cublasHandle_t blas;
static cudaStream_t stream;
static float *data;

static void must(int status, const char *call) {
    if (status) {
        printf("%s: %d\n", call, status);
        exit(1);
    }
}

static void multiply(int m, int n, int k) {
    const float one = 1;
    MUST(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, data, m, data, k, &one,
                     data + (size_t)BIG * BIG, m));
}

// One product, one Cholesky factorisation of 10×10, and a graph of one product launched ten times.
static void count(void) {
    multiply(10, 20, 30);
    cusolverDnHandle_t solver;
    int size;
    MUST(cusolverDnCreate(&solver));
    MUST(cusolverDnSpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, 10, data, 10, &size));
    MUST(cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, 10, data, 10, data + BIG, size,
                          (int *)data + 200));
    MUST(cudaDeviceSynchronize());

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    multiply(10, 20, 30);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    for (int i = 0; i < 10; i++) {
        MUST(cudaGraphLaunch(executable, stream));
        printf("launched\n");
    }
}

// Prints the seconds of twenty large products by CUDA's events, after one that is not timed.
static void time_products(void) {
    cudaEvent_t start;
    cudaEvent_t end;
    float milliseconds;
    MUST(cudaEventCreate(&start));
    MUST(cudaEventCreate(&end));
    multiply(BIG, BIG, BIG);
    MUST(cudaEventRecord(start, stream));
    for (int i = 0; i < 20; i++)
        multiply(BIG, BIG, BIG);
    MUST(cudaEventRecord(end, stream));
    MUST(cudaEventSynchronize(end));
    MUST(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%f\n", milliseconds / 1000);
}

// Prints the host's seconds for one tiny product, in the fastest of several rounds.
static void overhead(void) {
    double fastest = 1;
    for (int round = 0; round < 20; round++) {
        struct timespec start;
        struct timespec end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < 500; i++)
            multiply(10, 20, 30);
        clock_gettime(CLOCK_MONOTONIC, &end);
        MUST(cudaDeviceSynchronize());
        double each =
            ((double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9) /
            500;
        fastest = each < fastest ? each : fastest;
    }
    printf("%.9f\n", fastest);
}

int main(int argc, char **argv) {
    int devices = 0;
    if (argc > 1 && strcmp(argv[1], "probe") == 0)
        return printf("%s\n", cudaGetErrorString(cudaGetDeviceCount(&devices))) < 0 || !devices;
    const size_t size = 2 * sizeof(float) * BIG * BIG;
    MUST(cudaMalloc((void **)&data, size));
    MUST(cudaMemset(data, 0, size));
    MUST(cudaStreamCreate(&stream));
    MUST(cublasCreate(&blas));
    MUST(cublasSetStream(blas, stream));
    const char *part = argc > 1 ? argv[1] : "count";
    (strcmp(part, "time") == 0       ? time_products
     : strcmp(part, "overhead") == 0 ? overhead
                                     : count)();
    MUST(cudaDeviceSynchronize());
    return 0;
}
