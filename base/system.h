// Small questions to the kernel. All are safe in a signal handler.
#pragma once

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CACHE_LINE 64
#define MILLISECOND 1000000ULL
// For a word that another thread may read or write at any time, where no order is needed.
#define PEEK(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define POKE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)

#define SECOND 1000000000ULL

// MADV_POPULATE_READ and MADV_POPULATE_WRITE, which old headers lack and old kernels refuse.
#define POPULATE_READ 22
#define POPULATE_WRITE 23

// For a constant with pointers that is read before pointers_fill_in(), or from outside the library.
#define READY_AT_LOAD __attribute__((section(".data.rel.ro.at_load")))

// Tells a process from a later one with the same number, and from one in another container.
struct process_id {
    pid_t pid;
    uint64_t start_time;
    uint64_t pid_namespace;
};

// Tells whether two descriptors lead to the same file. All zero for a closed one.
struct file_id {
    uint64_t device;
    uint64_t inode;
};

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline sigset_t only_signal(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

// Returns those that were blocked before.
static inline sigset_t block_signals(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void restore_errno(const int *kept) {
    errno = *kept;
}

// Gives errno its value back at the end of the block. The host must never find it changed.
#define KEEP_ERRNO() __attribute__((cleanup(restore_errno), unused)) const int kept_errno = errno

static inline void close_if_open(const int *descriptor) {
    KEEP_ERRNO();
    if (*descriptor >= 0)
        close(*descriptor);
}

// For a descriptor that is closed at the end of its block, unless it is negative.
#define AUTO_CLOSE __attribute__((cleanup(close_if_open)))

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Shortens `length` if that much of the text ends in the suffix, and has more before it.
static inline bool strip_suffix(const char *text, size_t *length, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = *length > size && memcmp(text + *length - size, suffix, size) == 0;
    *length -= found ? size : 0;
    return found;
}

// Reads digits, and moves past them. A number that is too large stays so.
static inline uint64_t read_decimal(const char **text) {
    uint64_t number = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = number < UINT64_MAX / 10 ? number * 10 + (uint64_t)(**text - '0') : UINT64_MAX;
    return number;
}

static inline const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// Like getenv(), which programs such as bash replace with one that is not ready at start-up.
const char *environment_find(char *const *environment, const char *name);

void sleep_for(uint64_t nanoseconds);

// A bell is a word that processes share. One counts it up, which wakes those that wait for it to
// differ from what they have `heard`. They may wake early.
void bell_ring(_Atomic uint32_t *bell);
void bell_listen(_Atomic uint32_t *bell, uint32_t heard, uint64_t nanoseconds);

void host_name(char *name, size_t size);
const char *error_text(int error);

// stat() and fstat(), which glibc exports only from 2.33.
bool path_status(const char *path, struct stat *status);
bool descriptor_status(int descriptor, struct stat *status);

struct file_id file_id_of(int descriptor);
bool file_id_equal(struct file_id a, struct file_id b);

// Whether the eight bytes at an address can be read.
bool memory_is_readable(const void *address);

// Reads at most size - 1 bytes and ends them with a zero. Returns their number.
size_t read_small_file(const char *path, char *buffer, size_t size);

// The loader splits LD_PRELOAD at spaces and colons. A path with one is changed to go through a
// descriptor, which stays open.
void make_preloadable(char path[PATH_MAX]);

void close_descriptors_from(int first);

pid_t own_thread_id(void);
uint64_t own_pid_namespace(void);
// Its start time is zero if that is not known.
struct process_id process_id_of(pid_t pid);
struct process_id own_process_id(void);
// False if the process has ended, or /proc does not tell.
bool process_describe(pid_t pid, uint64_t *start_time, pid_t *parent);
// Zero if it has ended or has none, or /proc does not tell.
pid_t parent_of(pid_t pid);
bool process_is_alive(struct process_id process);

#define FOR_EACH_ANCESTOR(each, most) \
    for (pid_t each = getppid(), left = (most); each && left--; each = parent_of(each))

// A number of /proc/PID/stat, counted from the field after the command's name.
uint64_t stat_field(const char *fields, int index);
#define STAT_USER_TIME 11
#define STAT_THREADS 17

// With that of the children that it has waited for.
uint64_t process_cpu_time(pid_t pid);
uint64_t own_cpu_time(void);
