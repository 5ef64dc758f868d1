// Samples for where perf events are denied: each running thread is stopped for a moment, as a
// debugger would. It is traced only for that moment, and this process never waits for it, so that
// signals are passed on as ever.
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"
#include "base/scan.h"
#include "base/system.h"
#include "cli/sample/sample.h"

#define INTERVAL (10 * MILLISECOND)
// With many threads, the rounds come less often, so that they take a twentieth of one core.
#define REST_PER_WORK 20
#define MOST_STOPS 1024
#define PATIENCE_AT_END (100 * MILLISECOND)

static pid_t program;
static struct sample stops[MOST_STOPS]; // asked for, and yet to come
static size_t stop_count;

// One pass over the run's threads.
struct round {
    struct arena arena;
    struct map sampled_until; // each thread's user time when it was last stopped, in clock ticks
    struct list processes;
    pid_t pid; // whose threads are being visited
};
static struct round last_round;

#ifdef __x86_64__
#define NEXT_INSTRUCTION(registers) (registers).rip
#define ERESTARTNOHAND 514 // the kernel's own: restart the call, unless a signal's handler runs

// The thread may have gone to sleep just as it was asked to stop. Most system calls then go on by
// themselves, but epoll_wait() and a few others would fail.
static void undo_interruption(pid_t tid, const struct user_regs_struct *registers) {
    if ((long)registers->orig_rax >= 0 && registers->orig_rax != SYS_close &&
        registers->orig_rax != SYS_rt_sigreturn && (long)registers->rax == -EINTR)
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)-ERESTARTNOHAND);
}
#else
#define NEXT_INSTRUCTION(registers) (registers).pc
// By now the kernel has overwritten the call's first argument.
#define undo_interruption(tid, registers)
#endif

static struct sample *stop_of(pid_t tid) {
    for (size_t i = 0; i < stop_count; i++)
        if (stops[i].tid == tid)
            return &stops[i];
    return NULL;
}

void ptrace_note_stop(pid_t tid, int status, sample_taker *take) {
    struct sample *sample = stop_of(tid);
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}) ==
        0) {
        undo_interruption(tid, &registers);
        if (sample) {
            sample->address = NEXT_INSTRUCTION(registers);
            sample->time = clock_now();
            take(sample);
        }
    }
    // If it stopped for a signal of its own, it still gets that.
    bool is_signal = status >> 16 == 0;
    ptrace(PTRACE_DETACH, tid, 0, (long)(is_signal ? WSTOPSIG(status) : 0));
    if (sample)
        *sample = stops[--stop_count];
}

static void collect_stops(sample_taker *take) {
    for (size_t i = stop_count; i-- > 0;) {
        pid_t tid = stops[i].tid;
        // The program's own end is the supervisor's to hear of.
        int events = WSTOPPED | WNOHANG | __WALL | (tid == program ? 0 : WEXITED);
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)tid, &info, events) == 0 && !info.si_pid)
            continue;
        pid_t pid = stops[i].pid;
        if (info.si_code == CLD_TRAPPED) {
            ptrace_note_stop(tid, W_STOPCODE(info.si_status), take);
        } else if (!info.si_pid && tid != pid && !stop_of(pid)) {
            stops[i].tid = pid; // a thread that execs takes its process's number
        } else {
            stops[i] = stops[--stop_count];
        }
    }
}

static const char *read_in(struct round *round, int folder, const char *thread, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", thread, name);
    struct text text = {.arena = &round->arena};
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        text_read(&text, file, SIZE_MAX);
        close(file);
    }
    return text_string(&text);
}

static uint64_t *time_of(struct round *round, pid_t tid) {
    return map_get(&round->arena, &round->sampled_until, &tid, sizeof tid, sizeof(uint64_t),
                   &(bool){false});
}

static bool visit_thread(int folder, const char *name, void *data) {
    struct round *round = data;
    pid_t tid = (pid_t)strtol(name, NULL, 10);
    if (!tid)
        return false;
    char *children = (char *)read_in(round, folder, name, "children");
    for (pid_t child; (child = (pid_t)strtol(children, &children, 10));)
        list_push_copy(&round->arena, &round->processes, &child, sizeof child);

    const char *fields = strrchr(read_in(round, folder, name, "stat"), ')');
    uint64_t *before = time_of(&last_round, tid);
    uint64_t *until = time_of(round, tid);
    if (!fields || !before || !until)
        return false;
    uint64_t ticks = stat_field(fields + 2, STAT_USER_TIME);
    *until = *before;
    if (fields[2] == 'R' && ticks > *before && stop_count < MOST_STOPS &&
        ptrace(PTRACE_SEIZE, tid, 0, 0) == 0) {
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        uint64_t nanoseconds = (ticks - *before) * SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
        stops[stop_count++] = (struct sample){round->pid, tid, .nanoseconds = nanoseconds};
        *until = ticks;
    }
    return false;
}

static void drain(pid_t child, sample_taker *take) {
    static uint64_t next_round;
    program = child;
    collect_stops(take);
    if (clock_now() < next_round)
        return;
    uint64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct round round = {0};
    list_push(&round.arena, &round.processes, &child);
    for (size_t i = 0; i < round.processes.count; i++) {
        char threads[64];
        round.pid = *(pid_t *)round.processes.items[i];
        snprintf(threads, sizeof threads, "/proc/%d/task", round.pid);
        scan_folder(threads, visit_thread, &round);
    }
    arena_release(&last_round.arena);
    last_round = round;
    uint64_t rest = (clock_read(CLOCK_THREAD_CPUTIME_ID) - started) * REST_PER_WORK;
    next_round = clock_now() + (rest > INTERVAL ? rest : INTERVAL);
}

// Processes that outlive the program must not be left stopped.
static void finish(sample_taker *take) {
    for (uint64_t start = clock_now();
         collect_stops(take), stop_count && clock_now() - start < PATIENCE_AT_END;)
        sleep_for(MILLISECOND);
}

// Tries it on a child of its own.
static int try_tracing(void) {
    if (access("/proc/thread-self/children", R_OK) != 0)
        return ENOSYS;
    pid_t child = fork();
    if (child == 0) {
        sleep_for(SECOND);
        _exit(0);
    }
    int error = child < 0 || ptrace(PTRACE_SEIZE, child, 0, 0) != 0 ? errno : 0;
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    return error;
}

const struct sample_source ptrace_source = {
    .open = try_tracing, .drain = drain, .finish = finish, .interval = INTERVAL};
