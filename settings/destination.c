#include "settings/destination.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/system.h"
#include "settings/launcher.h"

static bool append(char path[PATH_MAX], const char *text) {
    size_t room = PATH_MAX - strlen(path);
    return (size_t)snprintf(path + strlen(path), room, "%s", text) < room;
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
            if (!append(pattern, *c == '%' ? "%%" : (char[2]){*c}))
                return too_long;
        if (folder[1] && !append(pattern, "/"))
            return too_long;
    }
    return append(pattern, text) ? NULL : too_long;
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
        if (!append(path, value))
            return false;
    }
    return true;
}

int destination_check(const char *pattern) {
    char path[PATH_MAX];
    char draft[PATH_MAX];
    if (!destination_expand(pattern, (struct path_fields){.pid = getpid()}, path))
        return ENAMETOOLONG;
    // Opening a pipe would wait for its reader, and closing it would end that reader's input.
    if (path_is_stream(path))
        return access(path, W_OK) == 0 ? 0 : errno;
    AUTO_CLOSE int file = draft_open(path, draft);
    if (file < 0)
        return errno;
    unlink(draft);
    return 0;
}
