// The probes that need no library. This file is built to fuse multiplies and adds.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/cli.h"
#include "cli/probes.h"

#define ROUNDS 8

// A tile of 6 rows by 2 vectors fills the 16 registers of AVX2.
#define TILE_ROWS 6
#define DEPTH 128
#define TILES_IN_ROUND 60000

#define LEAST_ARRAY_BYTES ((size_t)128 << 20)
#define MOST_ARRAY_BYTES ((size_t)1 << 30)

struct work {
    void (*prepare)(struct work *work, int thread);
    void (*run)(struct work *work, int thread);
    int threads;
    pthread_barrier_t barrier;
    _Atomic int started;
    uint64_t shortest;
    double *arrays;
    size_t share; // of each array, in elements
};

static void *work_in_rounds(void *argument) {
    struct work *work = argument;
    int thread = work->started++;
    if (work->prepare)
        work->prepare(work, thread);
    for (int round = 0; round < ROUNDS; round++) {
        // Read before any thread can start.
        pthread_barrier_wait(&work->barrier);
        uint64_t start = clock_now();
        pthread_barrier_wait(&work->barrier);
        work->run(work, thread);
        pthread_barrier_wait(&work->barrier);
        uint64_t elapsed = clock_now() - start;
        if (thread == 0 && (!round || elapsed < work->shortest))
            work->shortest = elapsed;
    }
    return NULL;
}

// `amount` is what each thread does in a round.
static uint64_t rate_of(struct work *work, flops_t amount) {
    pthread_t threads[work->threads];
    pthread_barrier_init(&work->barrier, NULL, (unsigned)work->threads);
    for (int i = 0; i < work->threads; i++)
        if (pthread_create(&threads[i], NULL, work_in_rounds, work) != 0)
            _exit(complain("cannot start %d threads. Raise ulimit -u.", work->threads));
    for (int i = 0; i < work->threads; i++)
        pthread_join(threads[i], NULL);
    return (uint64_t)(amount * (flops_t)work->threads * SECOND / (work->shortest ?: 1));
}

// NOLINTBEGIN(bugprone-macro-parentheses): types and attributes take none
#define DEFINE_KERNEL(name, type, bytes, attributes) \
    attributes static void name(struct work *work, int thread) { \
        typedef type vector __attribute__((vector_size(bytes))); \
        type a[DEPTH][TILE_ROWS] = {{0}}; \
        vector b[DEPTH][2] = {{{0}}}; \
        vector c[TILE_ROWS][2] = {{{0}}}; \
        (void)work, (void)thread; \
        for (int tile = 0; tile < TILES_IN_ROUND; tile++) { \
            __asm__ volatile("" : : "r"(a), "r"(b) : "memory"); \
            for (int k = 0; k < DEPTH; k++) { \
                _Pragma("GCC unroll 6") for (int i = 0; i < TILE_ROWS; i++) { \
                    c[i][0] += a[k][i] * b[k][0]; \
                    c[i][1] += a[k][i] * b[k][1]; \
                } \
            } \
        } \
        _Pragma("GCC unroll 6") for (int i = 0; i < TILE_ROWS; i++) b[i][0] = c[i][0] + c[i][1]; \
        __asm__ volatile("" : : "r"(b) : "memory"); \
    }
#define DEFINE_KERNELS(bytes, attributes) \
    DEFINE_KERNEL(double_kernel_##bytes, double, bytes, attributes) \
    DEFINE_KERNEL(float_kernel_##bytes, float, bytes, attributes)
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_KERNELS(16, )
#ifdef __x86_64__
DEFINE_KERNELS(32, __attribute__((target("avx2,fma"))))
DEFINE_KERNELS(64, __attribute__((target("avx512f"))))
#endif

uint64_t probe_own_kernel(enum precision precision, int threads) {
    bool is_double = precision == PRECISION_FP64;
    struct work work = {.run = is_double ? double_kernel_16 : float_kernel_16, .threads = threads};
    flops_t bytes = 16;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        work.run = is_double ? double_kernel_64 : float_kernel_64;
        bytes = 64;
    } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        work.run = is_double ? double_kernel_32 : float_kernel_32;
        bytes = 32;
    }
#endif
    flops_t lanes = bytes / (is_double ? sizeof(double) : sizeof(float));
    return rate_of(&work, 2 * lanes * 2 * TILE_ROWS * DEPTH * TILES_IN_ROUND);
}

static double *arrays_of(const struct work *work, int thread) {
    return work->arrays + 3 * work->share * (size_t)thread;
}

// Each thread touches its own part first, which puts that in the memory nearest to it.
static void fill_arrays(struct work *work, int thread) {
    memset(arrays_of(work, thread), 0x3c, 3 * work->share * sizeof(double));
}

static void triad(struct work *work, int thread) {
    typedef double pair __attribute__((vector_size(16)));
    size_t count = work->share / 2;
    pair *a = (pair *)arrays_of(work, thread);
    for (size_t i = 0; i < count; i++)
        a[i] = a[count + i] + 3 * a[2 * count + i];
}

uint64_t probe_bandwidth(int threads) {
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t bytes = 4 * (size_t)(cache > 0 ? cache : 0);
    size_t most = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) / 24;
    most = most < MOST_ARRAY_BYTES ? most : MOST_ARRAY_BYTES;
    bytes = bytes < LEAST_ARRAY_BYTES ? LEAST_ARRAY_BYTES : bytes;
    bytes = bytes < most ? bytes : most;
    struct work work = {fill_arrays, triad, threads,
                        .share = bytes / sizeof(double) / (size_t)threads / 2 * 2};
    size_t moved = 3 * work.share * sizeof(double);
    work.arrays = malloc(moved * (size_t)threads);
    uint64_t rate = work.arrays ? rate_of(&work, moved) : 0;
    free(work.arrays);
    return rate;
}
