// Samples from the kernel's perf events. The event is a timer on each thread's CPU time, so it
// needs no hardware counters, and it puts no signal, thread or descriptor into the program.
//
// The events are opened on this process, where they stay off. Its child inherits them, and they
// come on when that execs. The kernel lets inherited events write to a buffer only if there is one
// event for each CPU.
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/sample/sample.h"

// About 200 a second, and out of step with whatever a program does on a timer.
#define PERIOD 4999963

// Over a second of one CPU's samples. Larger buffers would count against `ulimit -l`.
#define DATA_PAGES 2

struct sample_record {
    struct perf_event_header header;
    uint64_t address;
    uint32_t pid, tid;
    uint64_t time;
};

static int poller = -1;
static struct perf_event_mmap_page **buffers;
static struct epoll_event *polled;
static size_t buffer_count;

static int open_on_cpu(int cpu) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER4,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERIOD,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = true,
        .inherit = true,
        .enable_on_exec = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        // Some samples are wanted while the thread is still at its line of Python.
        .wakeup_events = 1,
    };
    int descriptor = (int)syscall(SYS_perf_event_open, &event, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return errno == ENODEV && cpu > 0 ? 0 : errno; // that CPU is offline
    void *buffer = mmap(NULL, (1 + DATA_PAGES) * (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                        MAP_SHARED, descriptor, 0);
    if (buffer == MAP_FAILED) {
        close(descriptor);
        return ENOMEM;
    }
    buffers[buffer_count++] = buffer;
    struct epoll_event wanted = {.events = EPOLLIN};
    return epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &wanted) ? errno : 0;
}

static int open_events(void) {
    int count = get_nprocs_conf();
    buffers = calloc((size_t)count, sizeof(void *));
    polled = calloc((size_t)count, sizeof *polled);
    poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0 || !buffers || !polled)
        return errno ?: ENOMEM;
    int error = 0;
    for (int cpu = 0; !error && cpu < count; cpu++)
        error = open_on_cpu(cpu);
    return error;
}

static void drain_buffer(struct perf_event_mmap_page *control, sample_taker *take) {
    const size_t size = DATA_PAGES * (size_t)getpagesize();
    const char *data = (const char *)control + getpagesize();
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = control->data_tail; tail < head;) {
        struct sample_record record;
        // A record may wrap around the end, but not inside a word.
        for (size_t at = 0; at < sizeof record; at += sizeof(uint64_t))
            memcpy((char *)&record + at, data + (tail + at) % size, sizeof(uint64_t));
        tail = record.header.size ? tail + record.header.size : head;
        __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
        if (record.header.type == PERF_RECORD_SAMPLE)
            take(&(struct sample){(pid_t)record.pid, (pid_t)record.tid, record.address, record.time,
                                  PERIOD});
    }
}

// An event is readable until it is polled, whether or not its buffer has been read. So they are all
// polled here, and the poller cannot tell which ones had samples.
static void drain_all(sample_taker *take) {
    epoll_wait(poller, polled, (int)buffer_count, 0);
    for (size_t i = 0; i < buffer_count; i++)
        drain_buffer(buffers[i], take);
}

static void drain(pid_t program, sample_taker *take) {
    (void)program;
    drain_all(take);
}

const struct sample_source perf_source = {
    .open = open_events, .drain = drain, .finish = drain_all, .descriptor = &poller};
