#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/system.h"

#define MAX_LINKS 40

bool path_is_stream(const char *path) {
    // These may lead to the regular file that the program's own output goes to.
    if (starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
        starts_with(path, "/proc/"))
        return true;
    struct stat status;
    return path_status(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

int draft_open(char path[PATH_MAX], char draft[PATH_MAX]) {
    ssize_t length;
    for (int links = 0; (length = readlink(path, draft, PATH_MAX - 1)) > 0; links++) {
        char *end = draft[0] == '/' ? path : (char *)base_name(path);
        if (links == MAX_LINKS || end - path + length >= PATH_MAX) {
            errno = ELOOP;
            return -1;
        }
        *(char *)mempcpy(end, draft, (size_t)length) = '\0';
    }
    struct stat old;
    bool replaces = path_status(path, &old);
    if (replaces ? access(path, W_OK) != 0 : errno != ENOENT)
        return -1;
    if (replaces && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    if (snprintf(draft, PATH_MAX, "%.*s.flopspy-%d-%llx", (int)(base_name(path) - path), path,
                 getpid(), (unsigned long long)clock_now()) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 && replaces)
        fchmod(file, old.st_mode & 0777);
    return file;
}
