#include "report/model/ownership.h"

#include "base/system.h"
#include "report/model/prefixes.h"

// Code that a program calls BLAS through, and that is not the user's to change.
static const char *const system_folders[] = {
    "/lib/",     "/lib64/",       "/bin/",         "/usr/lib/",          "/usr/lib64/",
    "/usr/bin/", "/usr/libexec/", "/usr/include/", "/usr/local/include/"};
static const char *const library_sources[] = {
    "/Eigen/src/",  "/armadillo_bits/", "/include/c++/", "/xtensor-blas/",  "/xflens/",
    "/blaze/math/", "/include/ATen/",   "/include/c10/", "/include/torch/", "/oneapi/dnnl/"};
static const char *const own_sources[] = {"flopspy.h", "flopspy.f90"};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};
static const char *const r_folders[] = {"/R/modules/", "/R/bin/exec/", "/libR.so", "/libRblas.",
                                        "/libRlapack."};
static const char *const library_namespaces[] = {
    "Eigen::", "arma::",  "std::",  "_ZN5Eigen", "_ZN4arma", "_ZNSt",     "at::",
    "c10::",   "torch::", "dnnl::", "_ZN2at",    "_ZN3c10",  "_ZN5torch", "_ZN4dnnl"};
static const char *const library_modules[] = {
    "libarmadillo", "libblas",           "libblis",     "libc.so",     "libcblas",
    "libflexiblas", "libflopspy",        "libgfortran", "libgomp",     "libgsl",
    "libiomp",      "liblapack",         "libmkl_",     "libomp",      "libopenblas",
    "libscalapack", "libscipy_openblas", "libstdc++",   "libtorch",    "libc10",
    "libdnnl",      "libcublas",         "libcudnn",    "libcusolver", "libcudart",
    "libcuda.",     "libggml",           "libllama",    "libwhisper",  "libmtmd",
    "libtensorflow"};

// The standard library, and our own package wherever it lies.
static const char *const python_folders[] = {"/lib/python3.", "/lib64/python3.", "/flopspy/_"};

// Any other name in angle brackets is of code that a library has made up.
static const char *const typed_code[] = {
    COMMAND_FILE, SOURCELESS_FILE, "<stdin",    "<python-input-",  "<ipython-input-", "<console>",
    "<input>",    "<pyshell#",     "<command-", "<bpython-input-", "<doctest "};

#define HASHED_NAME_LENGTH 52

#define ANY(test, text, table) any(test, text, table, sizeof(table) / sizeof *(table))

static bool any(bool (*test)(const char *, const char *), const char *text,
                const char *const *table, size_t count) {
    for (size_t i = 0; text && i < count; i++)
        if (test(text, table[i]))
            return true;
    return false;
}

static bool is(const char *text, const char *other) {
    return strcmp(text, other) == 0;
}

static bool contains(const char *text, const char *part) {
    return strstr(text, part);
}

// The cache of torch.compile may be anywhere. Its files are ab/cab….py, named by a hash.
bool is_compiled_graph(const char *file) {
    const char *name = base_name(file);
    return name - file >= 3 && name[0] == 'c' && strncmp(name + 1, name - 3, 2) == 0 &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == HASHED_NAME_LENGTH;
}

bool python_file_is_users(const char *file) {
    if (*file == '<')
        return ANY(starts_with, file, typed_code);
    // "__init__" is the frame in which CPython checks what __init__() has returned.
    return !ANY(contains, file, package_folders) && !ANY(contains, file, python_folders) &&
           !is_compiled_graph(file) && strcmp(file, "__init__") != 0;
}

// Of Python or R.
static bool is_script(const struct place *place) {
    return place->file && !place->module;
}

// Whether native code may be the user's, for all that its names tell.
static bool is_named_as_users(const struct place *place) {
    if (ANY(starts_with, place->module, system_folders) ||
        ANY(contains, place->module, r_folders) || ANY(contains, place->module, package_folders) ||
        ANY(starts_with, base_name(place->module ?: ""), library_modules))
        return false;
    if (place->file && ANY(is, base_name(place->file), own_sources))
        return false;
    if (place->file)
        return !ANY(starts_with, place->file, system_folders) &&
               !ANY(contains, place->file, library_sources);
    return !ANY(starts_with, place->function, library_namespaces);
}

static uint32_t prefix_of(const struct place *place) {
    return place->module ? prefix_of_installed(place->module) : 0;
}

// What the user's own code has compiled in from an installed library's headers.
static bool is_installed_header(const struct place *place) {
    return place->file && strstr(place->file, "/include/") && prefix_of_installed(place->file);
}

bool place_is_users(const struct place *place) {
    if (is_script(place))
        return python_file_is_users(place->file);
    return is_named_as_users(place) && !prefix_of(place) && !is_installed_header(place);
}

bool lacks_r_source(const struct profile *profile) {
    LIST_FOR_EACH(struct profile_frame, frame, profile->frames) {
        if (is_script(&frame->place) && is(frame->place.file, SOURCELESS_FILE))
            return true;
    }
    return false;
}

// What lies beyond an interpreter's own frames says nothing about the script.
static bool is_interpreter(const struct place *place) {
    const char *name = base_name(place->module ?: "");
    return starts_with(name, "libpython") || starts_with(name, "python");
}

// A frame that only starts a library: a worker's `python -c`, or the command of an installed
// package.
static bool is_launcher(const struct place *place, const struct place *called) {
    if (!called || !is_script(place))
        return false;
    if (is(place->file, COMMAND_FILE))
        return strstr(called->file, "/multiprocessing/spawn.py") ||
               strstr(called->file, "/multiprocessing/forkserver.py");
    const char *name = base_name(place->file);
    ptrdiff_t prefix = name - place->file - (ptrdiff_t)strlen("bin/");
    return prefix > 0 && starts_with(place->file + prefix - 1, "/bin/") && !strstr(name, ".py") &&
           strncmp(place->file, called->file, (size_t)prefix) == 0 &&
           starts_with(called->file + prefix, "lib");
}

// The innermost place in the same installed package, or else in any script. One in a real file is
// preferred.
static struct place innermost_beside(struct list places, const struct place *known) {
    const char *package = known ? strstr(known->file, "-packages/") : NULL;
    if (package)
        package += strlen("-packages/") + strcspn(package + strlen("-packages/"), "/") + 1;
    struct place innermost = {0};
    LIST_FOR_EACH(struct place, place, places) {
        if (!is_script(place) ||
            (package && strncmp(place->file, known->file, (size_t)(package - known->file)) != 0))
            continue;
        if (*place->file != '<')
            return *place;
        innermost = innermost.file ? innermost : *place;
    }
    return innermost;
}

// Inside the host, generated code is told from a command by more than its name. A stack that was
// read from outside has only this to go by: a program that began elsewhere has no command.
static bool can_hold_command(struct list places) {
    const struct place *outermost = places.items[places.count - 1];
    return is(outermost->file, COMMAND_FILE) ||
           (!python_file_is_users(outermost->file) && !strstr(outermost->file, "runpy"));
}

// A script's line says more than an offset in a native library, even the user's own.
static struct place user_place_in_script(struct list places) {
    const struct place *called = NULL;
    const struct place *sourceless = NULL;
    LIST_FOR_EACH(struct place, place, places) {
        if (is_launcher(place, called))
            return innermost_beside(places, called);
        called = is_script(place) ? place : NULL;
        if (!place->file || (is(place->file, COMMAND_FILE) && !can_hold_command(places)))
            continue;
        if (is(place->file, SOURCELESS_FILE)) {
            sourceless = sourceless ?: place;
        } else if (place_is_users(place)) {
            // As in R's traceback(), a function without lines goes with the line that led to it.
            struct place found = *place;
            found.function = sourceless ? sourceless->function : found.function;
            return found;
        }
    }
    return sourceless ? *sourceless : innermost_beside(places, NULL);
}

// Where all is installed, the program stands for the user: its innermost place, or that of a
// library in its prefix.
static const struct place *place_in_program(struct list places) {
    uint32_t prefix = 0;
    LIST_FOR_EACH(struct place, place, places) {
        prefix = is_named_as_users(place) ? prefix_of(place) ?: prefix : prefix;
    }
    LIST_FOR_EACH(struct place, place, places) {
        if (is_named_as_users(place) && prefix_of(place) == prefix && !is_installed_header(place))
            return place;
    }
    return NULL;
}

struct place user_place(struct list places) {
    if (places.count && is_script(places.items[places.count - 1]))
        return user_place_in_script(places);
    struct list inside = {.items = places.items};
    LIST_FOR_EACH(struct place, place, places) {
        if (is_interpreter(place))
            break;
        if (place_is_users(place))
            return *place;
        inside.count++;
    }
    const struct place *best = place_in_program(inside) ?: places.count ? places.items[0] : NULL;
    return best ? *best : (struct place){0};
}
