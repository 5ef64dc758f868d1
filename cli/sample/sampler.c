#include "cli/sample/sampler.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/decode/instruction.h"
#include "cli/sample/record.h"
#include "ledger/records.h"

// Waking up costs more than a sample does, so samples are mostly collected in batches. Some are
// worth more if they are heard of at once. For those there is an allowance of wakings, which
// refills.
#define BATCH_INTERVAL (50 * MILLISECOND)
#define MOST_WAKINGS_SAVED 400

static struct {
    struct ledger *ledger;
    const struct sample_source *source; // NULL if the run is not sampled
    uint64_t started;
    uint64_t eager_until;
    uint64_t allowance_used_until;
    int signals; // readable when one is pending
} sampler = {.signals = -1};

static void take(const struct sample *sample) {
    struct sample timely = *sample;
    // In a time namespace, the kernel's clock is not the program's.
    if (timely.time < sampler.started || timely.time > clock_now())
        timely.time = clock_now();
    if (sample_record(sampler.ledger, &timely))
        sampler.eager_until = clock_now() + 2 * BATCH_INTERVAL;
}

static bool may_wake_for_sample(uint64_t now) {
    if (now > sampler.eager_until ||
        sampler.allowance_used_until > now + MOST_WAKINGS_SAVED * BATCH_INTERVAL)
        return false;
    sampler.allowance_used_until = MAX(sampler.allowance_used_until, now) + BATCH_INTERVAL;
    return true;
}

// A seccomp filter may kill for a system call, as systemd's do. So a child tries first.
static bool is_fatal(const struct sample_source *source) {
    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSYS, _exit);
        prctl(PR_SET_DUMPABLE, source == &ptrace_source); // no core file, if it can do without
        source->open();
        _exit(0);
    }
    int status;
    return child < 0 || waitpid(child, &status, 0) != child || status != 0;
}

static bool proc_is_ours(void) {
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

// Returns whether it is open, and otherwise says why not.
static bool open_source(const struct sample_source *source, struct text *why) {
    if (why_no_decoder || !proc_is_ours()) {
        text_add(why,
                 why_no_decoder ?: "/proc does not show this container's processes. Mount it.");
        return false;
    }
    int error = is_fatal(source) ? EPERM : source->open();
    if (error && source == &ptrace_source)
        text_format(why, "ptrace failed (%s). Allow it, or try --sample perf.", error_text(error));
    else if (error == ENOMEM)
        text_add(why, "no more memory may be locked. Raise ulimit -l, or add --sample ptrace.");
    else if (error == EACCES)
        text_add(why, "perf events are denied. Add --sample ptrace, or have "
                      "kernel.perf_event_paranoid set to 2.");
    else if (error)
        text_add(why, "perf events are not to be had here. Add --sample ptrace.");
    return !error;
}

void sampler_open(struct ledger *ledger) {
    const struct settings *settings = &ledger->settings;
    enum sample_method method = settings->sample;
    bool is_read = settings->report != REPORT_NONE || settings->output_pattern[0];
    if (method == SAMPLE_OFF || (method == SAMPLE_AUTO && !is_read))
        return;
    const struct sample_source *source = method == SAMPLE_PTRACE ? &ptrace_source : &perf_source;
    struct arena arena = {0};
    struct text why = {.arena = &arena};
    text_add(&why, "Not sampled for other arithmetic: ");
    if (open_source(source, &why)) {
        sampler.ledger = ledger;
        sampler.source = source;
        sampler.started = clock_now();
        sampler.eager_until = sampler.started + 2 * BATCH_INTERVAL;
        ledger->sampling.method = method == SAMPLE_AUTO ? SAMPLE_PERF : method;
    } else {
        ledger->sampling.obstacle = intern_text(ledger, text_string(&why));
    }
    arena_release(&arena);
}

static struct timespec as_timespec(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

int sampler_wait(pid_t program, const sigset_t *signals, siginfo_t *info, uint64_t nanoseconds) {
    const struct sample_source *source = sampler.source;
    if (source && sampler.signals < 0)
        sampler.signals = signalfd(-1, signals, SFD_CLOEXEC);
    for (uint64_t now = clock_now(), end = now + nanoseconds; source && now < end;
         now = clock_now()) {
        int samples = source->descriptor && may_wake_for_sample(now) ? *source->descriptor : -1;
        struct pollfd ready[] = {{sampler.signals, POLLIN, 0}, {samples, POLLIN, 0}};
        struct timespec timeout = as_timespec(MIN(source->interval ?: BATCH_INTERVAL, end - now));
        ppoll(ready, 2, &timeout, NULL);
        source->drain(program, take);
        if (ready[0].revents)
            break;
    }
    struct timespec timeout = as_timespec(source ? 0 : nanoseconds);
    return sigtimedwait(signals, info, &timeout);
}

void sampler_note_stop(pid_t pid, int status) {
    ptrace_note_stop(pid, status, take);
}

void sampler_finish(void) {
    if (sampler.source)
        sampler.source->finish(take);
}
