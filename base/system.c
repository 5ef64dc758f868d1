#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <locale.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

void sleep_for(uint64_t nanoseconds) {
    struct timespec left = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    // The raw call is no cancellation point.
    while (syscall(SYS_nanosleep, &left, &left) != 0 && errno == EINTR)
        continue;
}

void bell_ring(_Atomic uint32_t *bell) {
    ++*bell;
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_listen(_Atomic uint32_t *bell, uint32_t heard, uint64_t nanoseconds) {
    struct timespec limit = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    syscall(SYS_futex, bell, FUTEX_WAIT, heard, &limit, NULL, 0);
}

void host_name(char *name, size_t size) {
    struct utsname system;
    snprintf(name, size, "%s", uname(&system) == 0 ? system.nodename : "unknown");
}

const char *error_text(int error) {
    // The "C" locale is static, and its messages need no catalogue and no memory.
    return strerror_l(error, newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

bool path_status(const char *path, struct stat *status) {
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0;
}

bool descriptor_status(int descriptor, struct stat *status) {
    return syscall(SYS_fstat, descriptor, status) == 0;
}

struct file_id file_id_of(int descriptor) {
    struct stat status;
    if (!descriptor_status(descriptor, &status))
        return (struct file_id){0};
    return (struct file_id){status.st_dev, status.st_ino};
}

bool file_id_equal(struct file_id a, struct file_id b) {
    return a.inode && a.device == b.device && a.inode == b.inode;
}

static bool can_populate(uintptr_t page) {
    return syscall(SYS_madvise, page, 1, POPULATE_READ) == 0;
}

bool memory_is_readable(const void *address) {
    // Since Linux 5.14. It comes first because Valgrind objects to the other way. Emulators agree
    // to it whatever the address.
    if (can_populate((uintptr_t)address & -(uintptr_t)getpagesize()) && !can_populate(0))
        return true;
    // The kernel reads the signal set before it rejects the invalid request.
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) != 0 && errno == EINVAL;
}

size_t read_small_file(const char *path, char *buffer, size_t size) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, buffer, size - 1);
    length = length < 0 ? 0 : length;
    buffer[length] = '\0';
    return (size_t)length;
}

void make_preloadable(char path[PATH_MAX]) {
    if (!strpbrk(path, " :"))
        return;
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", base_name(path));
    *strrchr(path, '/') = '\0';
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d/%s", getpid(), open(path, O_PATH | O_CLOEXEC), name);
}

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

void close_descriptors_from(int first) {
    if (syscall(SYS_close_range, first, ~0U, 0) != 0)
        for (int descriptor = first; descriptor < 4096; descriptor++)
            syscall(SYS_close, descriptor);
}

pid_t own_thread_id(void) {
    return (pid_t)syscall(SYS_gettid);
}

uint64_t own_pid_namespace(void) {
    struct stat status;
    return path_status("/proc/self/ns/pid", &status) ? status.st_ino : 0;
}

uint64_t stat_field(const char *fields, int index) {
    for (; index > 0 && *fields; fields++)
        index -= *fields == ' ';
    return read_decimal(&fields);
}

#define STAT_SIZE 512

// The fields that follow the process's name, or NULL.
static const char *read_stat(pid_t pid, char line[STAT_SIZE]) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    read_small_file(path, line, STAT_SIZE);
    const char *fields = strrchr(line, ')');
    return fields && fields[1] ? fields + 2 : NULL;
}

bool process_describe(pid_t pid, uint64_t *start_time, pid_t *parent) {
    char line[STAT_SIZE];
    const char *fields = read_stat(pid, line);
    if (!fields)
        return false;
    *parent = (pid_t)stat_field(fields, 1);
    *start_time = stat_field(fields, 19);
    // A process whose main thread has left looks like a zombie, but has more threads.
    return *fields != 'Z' || stat_field(fields, STAT_THREADS) > 1;
}

uint64_t process_cpu_time(pid_t pid) {
    char line[STAT_SIZE];
    const char *fields = read_stat(pid, line);
    uint64_t ticks = 0;
    for (int i = STAT_USER_TIME; fields && i < STAT_USER_TIME + 4; i++)
        ticks += stat_field(fields, i);
    return ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t usage_of(int who) {
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

uint64_t own_cpu_time(void) {
    return usage_of(RUSAGE_SELF) + usage_of(RUSAGE_CHILDREN);
}

struct process_id process_id_of(pid_t pid) {
    struct process_id process = {.pid = pid, .pid_namespace = own_pid_namespace()};
    process_describe(pid, &process.start_time, &(pid_t){0});
    return process;
}

struct process_id own_process_id(void) {
    return process_id_of(getpid());
}

pid_t parent_of(pid_t pid) {
    pid_t parent;
    return process_describe(pid, &(uint64_t){0}, &parent) ? parent : 0;
}

bool process_is_alive(struct process_id process) {
    if (process.pid <= 0)
        return false;
    if (process.pid_namespace != own_pid_namespace())
        return true;
    if (!process.start_time)
        return kill(process.pid, 0) == 0 || errno == EPERM;
    uint64_t start_time;
    pid_t parent;
    return process_describe(process.pid, &start_time, &parent) && start_time == process.start_time;
}

const char *environment_find(char *const *environment, const char *name) {
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}
