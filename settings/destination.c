#include "settings/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "settings/launcher.h"

#define MAX_LINKS 40

static bool append(char path[PATH_MAX], const char *text, size_t length) {
    size_t used = strlen(path);
    if (used + length >= PATH_MAX)
        return false;
    memcpy(path + used, text, length);
    path[used + length] = '\0';
    return true;
}

const char *destination_pattern(const char *text, char pattern[PATH_MAX]) {
    static const char too_long[] = "is too long. Use a shorter path";
    pattern[0] = '\0';
    if (strcmp(text, "-") == 0)
        text = "/dev/stdout";
    if (*text != '/') {
        char folder[PATH_MAX];
        if (!getcwd(folder, sizeof folder))
            return "is relative to a folder that is gone. Use an absolute path";
        for (const char *c = folder; *c; c++)
            if (!append(pattern, *c == '%' ? "%%" : c, *c == '%' ? 2 : 1))
                return too_long;
        if (folder[1] && !append(pattern, "/", 1))
            return too_long;
    }
    return append(pattern, text, strlen(text)) ? NULL : too_long;
}

// The value of a % field, or false if the letter names none.
static bool field_value(char letter, struct path_fields fields, char *value, size_t size) {
    switch (letter) {
    case 'p':
        return snprintf(value, size, "%d", fields.pid);
    case 'h':
        host_name(value, size);
        return true;
    case 'j':
        return snprintf(value, size, "%s", fields.job ?: launcher_job() ?: "0");
    case 'r':
        return snprintf(value, size, "%s", fields.rank ?: launcher_rank() ?: "0");
    case '%':
        return snprintf(value, size, "%%");
    default:
        return false;
    }
}

bool destination_expand(const char *pattern, struct path_fields fields, char path[PATH_MAX]) {
    path[0] = '\0';
    for (; *pattern; pattern++) {
        char value[NAME_MAX] = {*pattern};
        if (*pattern == '%' && field_value(pattern[1], fields, value, sizeof value)) {
            pattern++;
            for (char *slash; (slash = strchr(value, '/'));)
                *slash = '_';
        }
        if (!append(path, value, strlen(value)))
            return false;
    }
    return true;
}

bool destination_is_stream(const char *path) {
    // These may lead to the regular file that the program's own output goes to.
    if (starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
        starts_with(path, "/proc/"))
        return true;
    struct stat status;
    return path_status(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static char *last_component(char *path) {
    char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int destination_open_draft(char path[PATH_MAX], char draft[PATH_MAX]) {
    ssize_t length;
    for (int links = 0; (length = readlink(path, draft, PATH_MAX - 1)) > 0; links++) {
        *(draft[0] == '/' ? path : last_component(path)) = '\0';
        if (links == MAX_LINKS || !append(path, draft, (size_t)length)) {
            errno = ELOOP;
            return -1;
        }
    }
    struct stat old;
    bool replaces = path_status(path, &old);
    if (replaces ? access(path, W_OK) != 0 : errno != ENOENT)
        return -1;
    if (replaces && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    if (snprintf(draft, PATH_MAX, "%.*s.flopspy-%d-%llx", (int)(last_component(path) - path), path,
                 getpid(), (unsigned long long)clock_now()) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 && replaces)
        fchmod(file, old.st_mode & 0777);
    return file;
}

int destination_check(const char *pattern) {
    char path[PATH_MAX];
    char draft[PATH_MAX];
    if (!destination_expand(pattern, (struct path_fields){.pid = getpid()}, path))
        return ENAMETOOLONG;
    // Opening a pipe would wait for its reader, and closing it would end that reader's input.
    if (destination_is_stream(path))
        return access(path, W_OK) == 0 ? 0 : errno;
    int file = destination_open_draft(path, draft);
    if (file < 0)
        return errno;
    close(file);
    unlink(draft);
    return 0;
}
