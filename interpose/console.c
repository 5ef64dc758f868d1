#include "interpose/console.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ledger/system.h"
#include "report/output.h"

// Far above the numbers that programs and shells expect to be given.
#define PREFERRED_COPY 700

static struct file_id original;
static int copy = -1;

void console_init(void) {
    original = file_id_of(STDERR_FILENO);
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
    if (is_original(copy))
        close(copy);
    copy = -1;
}

int console_descriptor(void) {
    return is_original(STDERR_FILENO) ? STDERR_FILENO : is_original(copy) ? copy : -1;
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
