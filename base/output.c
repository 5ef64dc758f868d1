#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/system.h"

// How long a named pipe may take to get a reader, and a full one to be read.
#define PIPE_PATIENCE (5 * SECOND)

int text_read(struct text *text, int descriptor, size_t most) {
    char block[2048];
    for (;;) {
        ssize_t length = read(descriptor, block, sizeof block);
        if (length == 0)
            return text->arena->exhausted ? ENOMEM : 0;
        if (length < 0 && errno != EINTR)
            return errno;
        if (length > 0)
            text_add_bytes(text, block, (size_t)length);
        if (text->length > most)
            return EFBIG;
    }
}

static int write_all(int descriptor, const char *bytes, size_t length) {
    while (length) {
        ssize_t written = write(descriptor, bytes, length);
        struct pollfd writable = {.fd = descriptor, .events = POLLOUT};
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            if (poll(&writable, 1, PIPE_PATIENCE / MILLISECOND) == 0)
                return EAGAIN;
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int text_write(const struct text *text, int descriptor) {
    sigset_t raised = only_signal(SIGPIPE);
    sigset_t before;
    sigset_t pending;
    sigaddset(&raised, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);

    int error = write_all(descriptor, text->bytes, text->length);
    int ours = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (ours && !sigismember(&pending, ours)) {
        raised = only_signal(ours);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

void text_say(const char *message, int descriptor) {
    AUTO_RELEASE struct arena arena = {0};
    struct text line = {.arena = &arena};
    text_add_between(&line, "flopspy: ", message, "\n");
    text_write(&line, descriptor);
}

static int write_and_close(const struct text *text, int descriptor) {
    int error = text_write(text, descriptor);
    return close(descriptor) != 0 && !error ? errno : error;
}

static int save_in_place(const struct text *text, const char *path) {
    // Opening these anew would fail for a socket, and lose the position in a file.
    if (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0)
        return text_write(text, strcmp(path, "/dev/stdout") == 0 ? STDOUT_FILENO : STDERR_FILENO);
    uint64_t start = clock_now();
    int stream;
    while ((stream = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0) {
        if (errno != ENXIO || clock_now() - start > PIPE_PATIENCE)
            return errno;
        sleep_for(10 * MILLISECOND);
    }
    fcntl(stream, F_SETFL, O_APPEND);
    return write_and_close(text, stream);
}

int text_save(const struct text *text, const char *path) {
    char *target = arena_allocate(text->arena, PATH_MAX);
    char *draft = arena_allocate(text->arena, PATH_MAX);
    if (text->arena->exhausted)
        return ENOMEM;
    if (path_is_stream(path))
        return save_in_place(text, path);
    if (snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    int file = draft_open(target, draft);
    if (file < 0)
        return errno;
    int error = write_and_close(text, file);
    if (!error && rename(draft, target) != 0)
        error = errno;
    if (error)
        unlink(draft);
    return error;
}
