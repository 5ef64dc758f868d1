#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/cli.h"
#include "report/offline/load.h"

#define LARGEST_PROFILE ((size_t)1 << 30)

// What begins otherwise need not be read to its end, if it has one.
static int read_if_json(struct text *text, int file, size_t size) {
    int error = text_read(text, file, 0);
    if (error != EFBIG)
        return error;
    size_t blank = strspn(text->bytes, "\ufeff \t\r\n");
    if (blank < text->length && text->bytes[blank] != '{')
        return 0;
    return text_reserve(text, size) ? text_read(text, file, LARGEST_PROFILE) : ENOMEM;
}

static int read_file(struct text *text, const char *path) {
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    struct stat status;
    size_t size = descriptor_status(file, &status) ? (size_t)status.st_size : 0;
    int error = size > LARGEST_PROFILE ? EFBIG : read_if_json(text, file, size);
    close(file);
    return error;
}

int read_profile(struct profile *profile, const char *path, bool is_first) {
    struct arena scratch = {0};
    struct text saved = {.arena = &scratch};
    int error = read_file(&saved, path);
    if (error == EFBIG)
        return complain("%s is larger than 1 GiB, which no profile is.", path);
    if (error)
        return complain("cannot read %s: %s. Name a profile saved with flopspy run -o FILE.", path,
                        error_text(error));
    const char *problem = profile_load(profile, &saved, is_first);
    arena_release(&scratch);
    return problem ? complain("%s %s.", path, problem) : 0;
}

bool is_same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return path_status(a, &first) && path_status(b, &second) && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int write_result(const struct text *text, const char *path) {
    int error = text->arena->exhausted ? ENOMEM
                : path                 ? text_save(text, path)
                                       : text_write(text, STDOUT_FILENO);
    if (error && error != EPIPE)
        return complain("cannot write %s: %s.", path ?: "the report", error_text(error));
    return 0;
}
