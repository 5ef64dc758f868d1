#include "base/scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/system.h"

bool scan_folder(const char *path, bool (*visit)(int folder, const char *name, void *data),
                 void *data) {
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[2048];
    for (long size;
         folder >= 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (long offset = 0; offset < size; offset += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + offset);
            if (visit(folder, entry->d_name, data))
                return true;
        }
    }
    return false;
}

bool process_started_with(pid_t pid, const char *name, const char *value) {
    char block[2048];
    // A zero comes before each variable, and after its value.
    char wanted[320] = "";
    int printed = snprintf(wanted + 1, sizeof wanted - 1, "%s=%s", name, value ?: "");
    size_t length = 1 + (size_t)printed + (value != NULL);
    if (length > sizeof wanted)
        return false;
    snprintf(block, sizeof block, "/proc/%d/environ", pid);
    AUTO_CLOSE int file = open(block, O_RDONLY | O_CLOEXEC);
    size_t matched = 1;
    for (ssize_t size;
         file >= 0 && matched < length && (size = read(file, block, sizeof block)) > 0;)
        for (ssize_t i = 0; i < size && matched < length; i++)
            matched = block[i] == wanted[matched] ? matched + 1 : !block[i];
    return matched == length;
}
