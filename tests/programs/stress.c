// Counted calls, mixed with all that has ever made a preload hang: dlopen and dlclose, callbacks of
// dl_iterate_phdr that wait for a lock which callers hold, forks, signals and short-lived threads.
//
// Usage: stress SEED SECONDS PLUGIN. It prints the calls and the FLOPs that it has made.
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/time.h>
#include <time.h>

#include "g.h"

#define THREADS 4
#define PLUGIN_FLOPS 2000000

static struct tally {
    _Atomic uint64_t calls;
    _Atomic uint64_t flops;
} *tally; // shared with the forks

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_over;
static const char *plugin;

// A call from a handler that interrupts another call is not counted, as docs/limits.md says.
static __thread volatile sig_atomic_t is_calling;

static void count(uint64_t calls, uint64_t flops) {
    tally->calls += calls;
    tally->flops += calls * flops;
}

static void dot(int n, int times) {
    static const double x[300000];
    int one = 1;
    is_calling = true;
    for (int i = 0; i < times; i++)
        ddot_(&n, x, &one, x, &one);
    is_calling = false;
    count((uint64_t)times, 2 * (uint64_t)n);
}

// Small calls that reach the hot path, calls of changing shape, and calls that get a stack.
// NOLINTNEXTLINE(misc-no-recursion): each depth is another stack
__attribute__((noinline)) static void compute(unsigned *seed, int depth) {
    if (depth)
        compute(seed, depth - 1);
    else if (rand_r(seed) % 2)
        dot(rand_r(seed) % 2 ? 4 : 1 + rand_r(seed) % 500, 1 + rand_r(seed) % 100);
    else
        dot(250000 + rand_r(seed) % 4, 1);
    __asm__ volatile("");
}

static void compute_anywhere(unsigned *seed) {
    compute(seed, rand_r(seed) % 30);
}

static void compute_with_lock(unsigned *seed) {
    pthread_mutex_lock(&table);
    compute_anywhere(seed);
    pthread_mutex_unlock(&table);
}

static int visit(struct dl_phdr_info *info, size_t size, void *seed) {
    (void)info, (void)size;
    compute_with_lock(seed);
    return rand_r(seed) % 2;
}

static void list_objects(unsigned *seed) {
    dl_iterate_phdr(visit, seed);
}

static void use_plugin(unsigned *seed) {
    void *handle = dlopen(plugin, rand_r(seed) % 2 ? RTLD_NOW : RTLD_LAZY | RTLD_GLOBAL);
    CHECK(handle);
    void (*work)(void) = (void (*)(void))dlsym(handle, "work");
    Dl_info found;
    CHECK(work && dladdr((void *)dgemm_, &found) && strcmp(found.dli_sname, "dgemm_") == 0);
    is_calling = true;
    work();
    is_calling = false;
    count(1, PLUGIN_FLOPS);
    CHECK(dlclose(handle) == 0);
}

static void fork_and_compute(unsigned *seed) {
    pid_t child = fork();
    if (child == 0) {
        compute_anywhere(seed);
        _exit(0);
    }
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    CHECK(status == 0);
}

static void *live_briefly(void *seed) {
    compute_with_lock(seed);
    return NULL;
}

static void start_thread(unsigned *seed) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, live_briefly, seed) == 0);
    pthread_join(thread, NULL);
}

// For a handler to interrupt.
static void allocate(unsigned *seed) {
    for (int i = 0; i < 200; i++) {
        void *volatile block = malloc(2000 + (size_t)rand_r(seed) % 100000);
        free(block);
    }
}

static void on_alarm(int number) {
    int error = errno;
    if (!is_calling)
        dot(number + 250000, 1);
    errno = error;
}

static void *work(void *seed) {
    static void (*const actions[])(unsigned *) = {compute_anywhere, compute_with_lock, list_objects,
                                                  use_plugin,       fork_and_compute,  start_thread,
                                                  allocate};
    while (!is_over)
        actions[(size_t)rand_r(seed) % (sizeof actions / sizeof *actions)](seed);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    plugin = argv[3];
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    pthread_t threads[THREADS];
    unsigned seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = (unsigned)strtoul(argv[1], NULL, 10) * THREADS + (unsigned)i;
        CHECK(pthread_create(&threads[i], NULL, work, &seeds[i]) == 0);
    }
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    sleep((unsigned)strtoul(argv[2], NULL, 10));
    is_over = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%llu %llu\n", (unsigned long long)tally->calls, (unsigned long long)tally->flops);
}
