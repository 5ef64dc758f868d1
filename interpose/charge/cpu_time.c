#include "interpose/charge/cpu_time.h"

#include "interpose/state/run.h"

// Less than any time slice, and a thousand times what reading the clock takes.
#define OLDEST_READING (MILLISECOND / 2)
#define CALIBRATION_READS 16

static __thread bool is_in_long_call;
static __thread struct {
    uint64_t when;
    uint64_t cpu;
} reading; // of the thread's clock

// Calls on several threads overlap, and the time that they share must count once.
static _Atomic int calls_in_flight;
static _Atomic uint64_t counted_until;

static void read_thread_clock(void) {
    reading.cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    reading.when = clock_now();
}

static void charge(uint64_t cpu, uint64_t elapsed) {
    for (int i = 0; i < run.chain.depth; i++) {
        run.chain.ledgers[i]->clocked_calls_cpu += cpu;
        run.chain.ledgers[i]->clocked_calls_elapsed += elapsed;
    }
}

uint64_t cpu_time_enter(bool is_long) {
    if (is_long) {
        is_in_long_call = true;
        if (calls_in_flight == 0)
            counted_until = clock_read(CLOCK_PROCESS_CPUTIME_ID);
        calls_in_flight++;
    }
    uint64_t now = clock_now();
    if (is_long || now - reading.when <= OLDEST_READING)
        return now;
    read_thread_clock();
    return reading.when;
}

static void leave_long_call(uint64_t elapsed) {
    is_in_long_call = false;
    uint64_t now = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t since = counted_until;
    while (since < now && !atomic_compare_exchange_weak(&counted_until, &since, now))
        continue;
    calls_in_flight--;
    charge(now > since ? now - since : 0, elapsed);
}

// The thread is taken to have run from the last reading until the call began.
static void leave_slow_call(uint64_t start, uint64_t elapsed) {
    uint64_t at_start = reading.cpu + (start - reading.when);
    read_thread_clock();
    uint64_t cpu = reading.cpu > at_start ? reading.cpu - at_start : 0;
    if (reading.cpu && cpu < elapsed)
        charge(cpu, elapsed);
}

void cpu_time_leave(uint64_t start, uint64_t elapsed) {
    if (is_in_long_call)
        leave_long_call(elapsed);
    else if (elapsed > OLDEST_READING && start - reading.when <= OLDEST_READING)
        leave_slow_call(start, elapsed);
}

void cpu_time_after_fork_in_child(void) {
    is_in_long_call = false;
    reading.when = 0;
    calls_in_flight = 0;
}

// Reading the clock takes longer than a tiny call does.
static uint64_t cost_of_reading(void) {
    static _Atomic uint64_t known = UINT64_MAX;
    uint64_t least = atomic_load_explicit(&known, memory_order_relaxed);
    if (least != UINT64_MAX)
        return least;
    for (int i = 0; i < CALIBRATION_READS; i++) {
        uint64_t start = clock_now();
        uint64_t elapsed = clock_now() - start;
        least = elapsed < least ? elapsed : least;
    }
    known = least;
    return least;
}

uint64_t clock_since(uint64_t start) {
    uint64_t elapsed = clock_now() - start;
    uint64_t cost = cost_of_reading();
    return elapsed > cost ? elapsed - cost : 1;
}
