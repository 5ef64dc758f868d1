#include "ledger/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ledger/settings.h"
#include "ledger/system.h"

bool executable_find(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
    const char *folder = environment_find(environ, "PATH") ?: "/bin:/usr/bin";
    for (;; folder++) {
        int length = (int)strcspn(folder, ":");
        struct stat status;
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name) <
                PATH_MAX &&
            access(path, X_OK) == 0 && path_status(path, &status) && S_ISREG(status.st_mode))
            return true;
        folder += length;
        if (!*folder)
            return false;
    }
}

static const char *elf_obstacle(int file, const char *path) {
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program";
    for (unsigned i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        off_t offset = (off_t)(header.e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment ||
            segment.p_type == PT_INTERP)
            return NULL;
    }
    // The dynamic loader has no interpreter either, nor have Valgrind's tools, which run it.
    const char *name = base_name(path);
    return starts_with(name, "ld-") || starts_with(name, "ld.so") || strstr(path, "/valgrind/")
               ? NULL
               : "is statically linked";
}

const char *executable_obstacle(const char *path) {
    struct stat status;
    if (!path_status(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) && status.st_gid != getgid()))
        return "is set-user-ID or set-group-ID";
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    const char *obstacle = elf_obstacle(file, path);
    close(file);
    return obstacle;
}
