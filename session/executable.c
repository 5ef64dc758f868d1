#include "session/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/system.h"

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

static const char MUSL[] = "uses musl";

// The file itself, or its interpreter if it is a script.
static int open_program(const char *path, bool *is_script) {
    char line[256] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *is_script = file >= 0 && pread(file, line, sizeof line - 1, 0) > 0 && starts_with(line, "#!");
    if (!*is_script)
        return file;
    close(file);
    char *interpreter = line + 2 + strspn(line + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    return open(interpreter, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int executable_open(const char *path) {
    return open_program(path, &(bool){false});
}

static const char *loader_obstacle(int file, const Elf64_Phdr *interpreter) {
    char path[256] = "";
    size_t size = interpreter->p_filesz < sizeof path ? interpreter->p_filesz : sizeof path - 1;
    bool is_read = pread(file, path, size, (off_t)interpreter->p_offset) > 0;
    return is_read && starts_with(base_name(path), "ld-musl") ? MUSL : NULL;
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
        if (pread(file, &segment, sizeof segment, offset) != sizeof segment)
            return NULL;
        if (segment.p_type == PT_INTERP)
            return loader_obstacle(file, &segment);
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
    bool is_script;
    AUTO_CLOSE int file = open_program(path, &is_script);
    const char *obstacle = elf_obstacle(file, path);
    // A static shell passes the preload on to the programs that do the work.
    return is_script && obstacle != MUSL ? NULL : obstacle;
}
