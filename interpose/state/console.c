#include "interpose/state/console.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/output.h"
#include "base/system.h"

// Far above the numbers that programs and shells expect to be given.
#define PREFERRED_COPY 700

static struct file_id original;
static struct file_id original_output;
static _Atomic int copy = -1;
static _Atomic pid_t owner;            // tells a child of vfork() from its parent
static _Atomic bool copy_is_only_name; // it holds nothing open, and must be opened anew
static struct file_id replacement;     // of standard error, by the program

void console_init(void) {
    owner = getpid();
    original = file_id_of(STDERR_FILENO);
    original_output = file_id_of(STDOUT_FILENO);
}

static bool is_original(int descriptor) {
    return descriptor >= 0 && file_id_equal(original, file_id_of(descriptor));
}

void console_keep_copy(void) {
    struct rlimit limit;
    if (copy < 0 && is_original(STDERR_FILENO) && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC,
                     limit.rlim_cur > PREFERRED_COPY ? PREFERRED_COPY : (int)limit.rlim_cur - 1);
}

void console_drop_copy(void) {
    owner = getpid();
    if (is_original(copy))
        close(copy);
    copy = -1;
    copy_is_only_name = false;
}

static bool reopen_copy(int flags) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    AUTO_CLOSE int reopened = open(path, flags | O_CLOEXEC | O_NOCTTY);
    if (reopened < 0)
        return false;
    dup3(reopened, copy, O_CLOEXEC);
    copy_is_only_name = flags == O_PATH;
    return true;
}

static bool is_pipe_or_socket(int descriptor) {
    struct stat status;
    return descriptor_status(descriptor, &status) &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

// A program that only closes its standard error is taken to be ending, while it keeps its output.
static bool lets_go(int descriptor, int source) {
    if (descriptor == STDOUT_FILENO)
        return !is_original(STDERR_FILENO);
    return source != CONSOLE_CLOSED || !file_id_equal(original_output, file_id_of(STDOUT_FILENO));
}

void console_note_change(int descriptor, int source) {
    if (getpid() != owner)
        return;
    if (descriptor == STDERR_FILENO)
        replacement = file_id_of(source);
    if (!is_original(copy))
        return;
    if (descriptor == STDERR_FILENO && is_original(source)) {
        dup3(source, copy, O_CLOEXEC);
        copy_is_only_name = false;
    } else if (!copy_is_only_name && is_pipe_or_socket(copy) && lets_go(descriptor, source) &&
               !reopen_copy(O_PATH)) {
        console_drop_copy();
    }
}

// Another process may have kept the pipe open, and its reader waiting.
static bool reopen_if_read(void) {
    struct pollfd pipe = {.fd = copy, .events = POLLOUT};
    if (!reopen_copy(O_WRONLY | O_NONBLOCK))
        return false;
    bool is_read = poll(&pipe, 1, 0) >= 0 && !(pipe.revents & POLLERR);
    if (!is_read)
        console_drop_copy();
    return is_read;
}

int console_descriptor(void) {
    if (is_original(STDERR_FILENO))
        return STDERR_FILENO;
    if (is_original(copy) && (!copy_is_only_name || reopen_if_read()))
        return copy;
    // A socket cannot be opened anew, but the two streams may have shared it.
    if (is_original(STDOUT_FILENO))
        return STDOUT_FILENO;
    // The program's new standard error will do, but its output and its data must stay as they are.
    struct file_id now = file_id_of(STDERR_FILENO);
    return file_id_equal(replacement, now) && !file_id_equal(original_output, now) ? STDERR_FILENO
                                                                                   : -1;
}

void console_say(const char *message) {
    text_say(message, console_descriptor());
}

void console_flush_program(void) {
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
}
