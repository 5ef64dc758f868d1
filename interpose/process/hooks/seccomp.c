// A program may give itself a seccomp filter that kills it for any system call it did not foresee,
// and it did not foresee flopspy's. So each filter is tried on those calls before it is installed.
// One that merely makes a call fail is no danger.
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/join/join.h"
#include "interpose/process/hooks/child.h"
#include "interpose/process/hooks/hooks.h"
#include "interpose/site/resolve.h"

struct system_call {
    int number; // negative at the end of a list
    uint64_t arguments[4];
};

#define CALL(name, ...) \
    { \
        SYS_##name, { \
            __VA_ARGS__ \
        } \
    }

// A filter may allow a call only on the descriptors that its program uses.
#define SOME_FILE 63

// Counting, noticing a library or a child, and reporting.
static const struct system_call essential[] = {
    CALL(rt_sigprocmask, 0),
    CALL(rt_sigpending, 0),
    CALL(futex, 0),
    CALL(membarrier, 0),
    CALL(clock_gettime, CLOCK_THREAD_CPUTIME_ID),
    CALL(nanosleep, 0),
    CALL(getrusage, 0),
    CALL(getpid, 0),
    CALL(gettid, 0),
    CALL(geteuid, 0),
    CALL(prlimit64, 0),
    CALL(uname, 0),
    CALL(sched_getaffinity, 0),
    CALL(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS),
    CALL(munmap, 0),
    CALL(madvise, 0, 0, MADV_WIPEONFORK),
    CALL(mprotect, 0, 0, PROT_READ),
    CALL(openat, 0, 0, O_RDONLY | O_CLOEXEC),
    CALL(openat, 0, 0, O_RDWR | O_CLOEXEC),
    CALL(openat, 0, 0, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC),
    CALL(read, SOME_FILE),
    CALL(pread64, SOME_FILE),
    CALL(write, SOME_FILE),
    CALL(write, STDERR_FILENO),
    CALL(close, SOME_FILE),
    CALL(fstat, SOME_FILE),
    CALL(newfstatat, 0),
    CALL(truncate, 0),
    CALL(fchmod, SOME_FILE),
    CALL(dup3, SOME_FILE),
    CALL(getdents64, SOME_FILE),
    CALL(getppid, 0),
    CALL(clock_getres, 0),
    CALL(ioctl, STDERR_FILENO, TCGETS),
    CALL(ioctl, STDERR_FILENO, TIOCGWINSZ),
#ifdef SYS_rename
    CALL(access, 0),
    CALL(readlink, 0),
    CALL(rename, 0),
    CALL(unlink, 0),
    CALL(poll, 0),
#else
    CALL(faccessat, 0),
    CALL(readlinkat, 0),
    CALL(renameat, 0),
    CALL(unlinkat, 0),
    CALL(ppoll, 0),
#endif
    {-1, {0}},
};

// Asking the flopspy command for files and lines.
static const struct system_call for_lines[] = {
    CALL(clone, CLONE_VM | CLONE_VFORK),
    CALL(execve, 0),
    CALL(wait4, 0),
    CALL(memfd_create, 0),
    CALL(lseek, SOME_FILE),
    {-1, {0}},
};

// Opening or joining a run.
static const struct system_call joining[] = {
    CALL(fcntl, SOME_FILE),   CALL(flock, SOME_FILE), CALL(ftruncate, SOME_FILE),
    CALL(fstatfs, SOME_FILE), CALL(getcwd, 0),        {-1, {0}},
};

static const struct system_call starting[] = {CALL(execve, 0), {-1, {0}}};
static const struct system_call loading[] = {
    CALL(openat, 0, 0, O_RDONLY | O_CLOEXEC),
    CALL(mmap, 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
    {-1, {0}},
};

static bool holds(const struct sock_filter *jump, uint32_t value) {
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

// Knows the instructions that libseccomp and people write. Any other is taken for the worst.
static uint32_t verdict_of(const struct sock_fprog *filter, const struct seccomp_data *call) {
    uint32_t value = 0;
    for (size_t next = 0; next < filter->len;) {
        const struct sock_filter *step = &filter->filter[next++];
        if (step->code == (BPF_RET | BPF_K))
            return step->k & SECCOMP_RET_ACTION_FULL;
        if (step->code == (BPF_LD | BPF_W | BPF_ABS) && step->k <= sizeof *call - sizeof value)
            memcpy(&value, (const char *)call + step->k, sizeof value);
        else if (step->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= step->k;
        else if (step->code == (BPF_JMP | BPF_JA))
            next += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
            next += holds(step, value) ? step->jt : step->jf;
        else
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static bool kills_for_any(const struct sock_fprog *filter, const struct system_call *calls) {
    for (; calls->number >= 0; calls++) {
        struct seccomp_data call = {.nr = calls->number, .arch = ARCH_AUDIT_NUMBER};
        memcpy(call.args, calls->arguments, sizeof calls->arguments);
        uint32_t verdict = verdict_of(filter, &call);
        if (verdict == SECCOMP_RET_KILL_PROCESS || verdict == SECCOMP_RET_KILL_THREAD ||
            verdict == SECCOMP_RET_TRAP)
            return true;
    }
    return false;
}

// Libraries test the kernel with filters that it will refuse.
static bool will_be_installed(const struct sock_fprog *filter) {
    return filter && memory_is_readable(filter) && filter->len &&
           memory_is_readable(filter->filter) &&
           (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 || geteuid() == 0);
}

// A program that is started under the filter knows nothing of it, and makes all of the calls.
static bool is_deadly(const struct sock_fprog *filter) {
    bool may_start = !kills_for_any(filter, starting);
    return kills_for_any(filter, essential) ||
           ((may_start || !run.chain.depth) && kills_for_any(filter, joining)) ||
           (may_start && kills_for_any(filter, for_lines));
}

static bool leaves_way_to_compute(const struct sock_fprog *filter) {
    return !kills_for_any(filter, starting) ||
           (run.chain.depth && !kills_for_any(filter, loading) &&
            program_may_compute("/proc/self/exe"));
}

// The strict mode has no filter, and allows almost nothing.
static void prepare_for(const struct sock_fprog *filter, bool is_strict) {
    KEEP_ERRNO();
    if (is_strict || (will_be_installed(filter) && is_deadly(filter))) {
        run_withdraw(run.has_math || (!is_strict && leaves_way_to_compute(filter)));
        bindings_stand_down_unless(starts_programs);
    } else if (will_be_installed(filter) && kills_for_any(filter, for_lines)) {
        resolve_without_command();
    }
}

// `first` is the number of the word that holds prctl()'s first argument.
static void *inspect_prctl(const struct binding *binding, const struct call_frame *frame,
                           size_t first) {
    uintptr_t mode = frame_word(frame, first + 1);
    if ((int)frame_word(frame, first) == PR_SET_SECCOMP)
        prepare_for(mode == SECCOMP_MODE_FILTER ? frame_pointer(frame, first + 2) : NULL,
                    mode == SECCOMP_MODE_STRICT);
    return binding->real;
}

static void *on_prctl(struct binding *binding, struct call_frame *frame) {
    return inspect_prctl(binding, frame, 0);
}

// syscall(SYS_seccomp, operation, flags, filter)
static void *on_syscall(struct binding *binding, struct call_frame *frame) {
    if (frame_word(frame, 0) == SYS_prctl)
        return inspect_prctl(binding, frame, 1);
    if (frame_word(frame, 0) != SYS_seccomp)
        return binding->real;
    unsigned operation = (unsigned)frame_word(frame, 1);
    prepare_for(operation == SECCOMP_SET_MODE_FILTER ? frame_pointer(frame, 3) : NULL,
                operation == SECCOMP_SET_MODE_STRICT && !(unsigned)frame_word(frame, 2));
    return binding->real;
}

READY_AT_LOAD const struct entry_point seccomp_hooks[] = {
    {"prctl", 5, .handle = on_prctl},
    {"syscall", 7, .handle = on_syscall},
    {0},
};
