#include "report/model/prefixes.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/scan.h"
#include "base/system.h"

#define KNOWN_PATHS 256

// Each folder in one of these is a prefix: Nix, Guix, Julia and vcpkg.
static const char *const stores[] = {"/nix/store/", "/gnu/store/", "/.julia/artifacts/",
                                     "/julia/artifacts/", "/vcpkg_installed/"};

// Of older Spack, EasyBuild, Homebrew, Conan and an R package. A folder such as .spack would not
// do, since home folders have it too.
static const char *const receipts[] = {"/.spack/spec.yaml", "/easybuild/reprod",
                                       "/INSTALL_RECEIPT.json", "/conanmanifest.txt",
                                       "/Meta/package.rds"};

// Too large for the stack of a small thread, on which a budget's message may be written.
struct search {
    char folder[PATH_MAX];
    char wanted[PATH_MAX + 2];
    char block[2 * PATH_MAX];
};

static bool file_contains(int folder, const char *name, struct search *search) {
    size_t length = strlen(search->wanted);
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool found = false;
    for (off_t at = 0; !found; at += (off_t)(sizeof search->block - length)) {
        ssize_t size = pread(file, search->block, sizeof search->block, at);
        found = size > 0 && memmem(search->block, (size_t)size, search->wanted, length);
        if (size < (ssize_t)sizeof search->block)
            break;
    }
    close(file);
    return found;
}

static bool record_lists(int folder, const char *name, void *search) {
    return strip_suffix(name, &(size_t){strlen(name)}, ".json") &&
           file_contains(folder, name, search);
}

// People install their own builds into a conda environment too, but no record lists those. The
// records are long, so a file that is linked from conda's cache is believed without them.
static bool conda_has_installed(struct search *search, const char *path, size_t prefix_length) {
    struct stat status;
    if (path_status(path, &status) && status.st_nlink > 1)
        return true;
    stpcpy(stpcpy(stpcpy(search->wanted, "\""), path + prefix_length + 1), "\"");
    return scan_folder(search->folder, record_lists, search);
}

// Leaves the file's path in `folder`.
static bool holds(char folder[PATH_MAX], size_t length, const char *name) {
    size_t size = strlen(name) + 1;
    if (length + size > PATH_MAX)
        return false;
    memcpy(folder + length, name, size);
    return path_status(folder, &(struct stat){0});
}

// Zero if there is none.
static size_t length_of_prefix(const char *path) {
    for (size_t i = 0; i < sizeof stores / sizeof *stores; i++) {
        const char *store = strstr(path, stores[i]);
        if (store)
            return (size_t)(strchrnul(store + strlen(stores[i]), '/') - path);
    }
    AUTO_RELEASE struct arena arena = {0};
    size_t length = strlen(path);
    struct search *search =
        *path == '/' && length < PATH_MAX ? arena_allocate(&arena, sizeof *search) : NULL;
    if (!search)
        return 0;
    char *folder = memcpy(search->folder, path, length + 1);
    while ((length = (size_t)((const char *)memrchr(path, '/', length) - path))) {
        if (holds(folder, length, "/conda-meta"))
            return conda_has_installed(search, path, length) ? length : 0;
        // What `spack develop` has built is the user's.
        if (holds(folder, length, "/.spack/spec.json")) {
            stpcpy(search->wanted, "\"dev_path\"");
            return file_contains(AT_FDCWD, folder, search) ? 0 : length;
        }
        for (size_t i = 0; i < sizeof receipts / sizeof *receipts; i++)
            if (holds(folder, length, receipts[i]))
                return length;
    }
    return 0;
}

uint32_t prefix_of_installed(const char *path) {
    // Each is an answer under the upper half of its path's hash. Every frame asks.
    static _Atomic uint64_t known[KNOWN_PATHS];
    uint64_t hash = hash_bytes(path, strlen(path));
    uint64_t answer = known[hash % KNOWN_PATHS];
    if (!answer || (answer ^ hash) >> 32) {
        size_t length = length_of_prefix(path);
        answer = hash >> 32 << 32 | (length ? (uint32_t)hash_bytes(path, length) | 1 : 0);
        known[hash % KNOWN_PATHS] = answer;
    }
    return (uint32_t)answer;
}
