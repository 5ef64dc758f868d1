#include "report/offline/source.h"

#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "base/output.h"
#include "base/system.h"

#define LARGEST_SOURCE ((size_t)8 << 20)

// A profile from elsewhere must not draw any other file of the reader's into a page.
static bool is_source(const char *path) {
    static const char *const extensions[] = {
        "c", "cc",  "cpp", "cxx", "c++", "h",   "hh",  "hpp", "hxx", "inc", "inl", "cu", "cuh",
        "f", "for", "f77", "f90", "f95", "f03", "f08", "py",  "pyx", "jl",  "rs",  "go"};
    const char *dot = strrchr(base_name(path), '.');
    for (size_t i = 0; dot && i < sizeof extensions / sizeof *extensions; i++)
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    return false;
}

static void read_lines(struct arena *arena, const char *path, struct source_file *source) {
    struct stat status;
    if (!is_source(path) || !path_status(path, &status) || !S_ISREG(status.st_mode))
        return;
    struct text text = {.arena = arena};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    int error = text_read(&text, file, LARGEST_SOURCE);
    close(file);
    source->modified = (uint64_t)status.st_mtime;
    for (char *rest = error ? NULL : text.bytes, *line;
         rest && *rest && (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "\r")] = '\0';
        list_push(arena, &source->lines, line);
    }
}

const struct source_file *source_file(struct arena *arena, struct map *files, const char *path) {
    bool created;
    struct source_file *source =
        map_get(arena, files, path, strlen(path), sizeof *source, &created);
    if (created)
        read_lines(arena, path, source);
    return source;
}
