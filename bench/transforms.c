// Repeats one FFTW transform of 64 points, as workloads.py does its work: transforms fftw TIMES.
// Prints the seconds of one in the fastest of several rounds.
#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define POINTS 64
#define ROUNDS 10

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_of_one(fftw_plan plan, long times) {
    double start = now();
    for (long i = 0; i < times; i++)
        fftw_execute(plan);
    return (now() - start) / (double)times;
}

int main(int argc, char **argv) {
    static _Alignas(64) fftw_complex in[POINTS] = {{1}}, out[POINTS];
    if (argc != 3)
        return 2;
    long times = strtol(argv[2], NULL, 10) / ROUNDS;
    fftw_plan plan = fftw_plan_dft_1d(POINTS, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
    double fastest = seconds_of_one(plan, times);
    getsid(0); // callgrind counts from here to the next
    for (int round = 0; round < ROUNDS; round++) {
        double each = seconds_of_one(plan, times);
        fastest = each < fastest ? each : fastest;
    }
    getsid(0);
    printf("%g\n", fastest);
    return 0;
}
