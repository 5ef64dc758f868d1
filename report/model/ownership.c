#include "report/model/ownership.h"

#include "base/system.h"

// Code that a program calls BLAS through, and that is not the user's to change.
static const char *const system_folders[] = {
    "/lib/",     "/lib64/",       "/bin/",         "/usr/lib/",          "/usr/lib64/",
    "/usr/bin/", "/usr/libexec/", "/usr/include/", "/usr/local/include/"};
static const char *const library_sources[] = {
    "/Eigen/src/",  "/armadillo_bits/", "/include/c++/", "/xtensor-blas/",  "/xflens/",
    "/blaze/math/", "/include/ATen/",   "/include/c10/", "/include/torch/", "/oneapi/dnnl/"};
static const char *const own_sources[] = {"flopspy.h", "flopspy.f90"};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/"};
static const char *const library_namespaces[] = {
    "Eigen::", "arma::",  "std::",  "_ZN5Eigen", "_ZN4arma", "_ZNSt",     "at::",
    "c10::",   "torch::", "dnnl::", "_ZN2at",    "_ZN3c10",  "_ZN5torch", "_ZN4dnnl"};
static const char *const library_modules[] = {
    "libarmadillo", "libblas",           "libblis",     "libc.so",     "libcblas",
    "libflexiblas", "libflopspy",        "libgfortran", "libgomp",     "libgsl",
    "libiomp",      "liblapack",         "libmkl_",     "libomp",      "libopenblas",
    "libscalapack", "libscipy_openblas", "libstdc++",   "libtorch",    "libc10",
    "libdnnl",      "libcublas",         "libcudnn",    "libcusolver", "libcudart",
    "libcuda."};

// The standard library, our own package wherever it lies, and code that libraries make up as they
// run.
static const char *const python_folders[] = {"/lib/python3.", "/lib64/python3.", "/flopspy/_"};
static const char *const generated_python[] = {"<frozen ", "<eval_with_key>", "<__array_function__",
                                               "<decorator-gen", "<shim>"};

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
    // "__init__" is the frame in which CPython checks what __init__() has returned.
    return !ANY(contains, file, package_folders) && !ANY(contains, file, python_folders) &&
           !ANY(starts_with, file, generated_python) && !is_compiled_graph(file) &&
           strcmp(file, "__init__") != 0;
}

static bool is_python(const struct place *place) {
    return place->file && !place->module;
}

bool place_is_users(const struct place *place) {
    if (is_python(place))
        return python_file_is_users(place->file);
    if (ANY(starts_with, place->module, system_folders) ||
        ANY(contains, place->module, package_folders) ||
        ANY(starts_with, base_name(place->module ?: ""), library_modules))
        return false;
    if (place->file && ANY(is, base_name(place->file), own_sources))
        return false;
    if (place->file)
        return !ANY(starts_with, place->file, system_folders) &&
               !ANY(contains, place->file, library_sources);
    return !ANY(starts_with, place->function, library_namespaces);
}

// What lies beyond an interpreter's own frames says nothing about the script.
static bool is_interpreter(const struct place *place) {
    const char *name = base_name(place->module ?: "");
    return starts_with(name, "libpython") || starts_with(name, "python");
}

// A frame that only starts a library: a worker's `python -c`, or the command of an installed
// package.
static bool is_launcher(const struct place *place, const struct place *called) {
    if (!called || !is_python(place))
        return false;
    if (strcmp(place->file, "<string>") == 0)
        return strstr(called->file, "/multiprocessing/spawn.py") ||
               strstr(called->file, "/multiprocessing/forkserver.py");
    const char *name = base_name(place->file);
    ptrdiff_t prefix = name - place->file - (ptrdiff_t)strlen("bin/");
    return prefix > 0 && starts_with(place->file + prefix - 1, "/bin/") && !strstr(name, ".py") &&
           strncmp(place->file, called->file, (size_t)prefix) == 0 &&
           starts_with(called->file + prefix, "lib");
}

// The innermost place in the same installed package, or else in any Python code.
static struct place innermost_beside(struct list places, const struct place *known) {
    const char *package = known ? strstr(known->file, "-packages/") : NULL;
    if (package)
        package += strlen("-packages/") + strcspn(package + strlen("-packages/"), "/") + 1;
    LIST_FOR_EACH(struct place, place, places) {
        if (is_python(place) &&
            (!package || strncmp(place->file, known->file, (size_t)(package - known->file)) == 0))
            return *place;
    }
    return (struct place){0};
}

// A script's line says more than an offset in a native library, even the user's own.
static struct place user_place_under_python(struct list places) {
    const struct place *called = NULL;
    LIST_FOR_EACH(struct place, place, places) {
        if (is_launcher(place, called))
            return innermost_beside(places, called);
        if (place->file && place_is_users(place))
            return *place;
        called = is_python(place) ? place : NULL;
    }
    return innermost_beside(places, NULL);
}

struct place user_place(struct list places) {
    if (places.count && is_python(places.items[places.count - 1]))
        return user_place_under_python(places);
    LIST_FOR_EACH(struct place, place, places) {
        if (is_interpreter(place))
            break;
        if (place_is_users(place))
            return *place;
    }
    return places.count ? *(struct place *)places.items[0] : (struct place){0};
}
