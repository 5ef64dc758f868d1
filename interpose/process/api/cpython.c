#include "interpose/process/api/cpython.h"

#include <dlfcn.h>
#include <stddef.h>

struct cpython cpython;

// By the first of two names that it has. The second may be NULL.
static void *find(const char *const names[2], bool *is_complete) {
    void *found = dlsym(RTLD_DEFAULT, names[0]) ?: names[1] ? dlsym(RTLD_DEFAULT, names[1]) : NULL;
    *is_complete &= found != NULL;
    return found;
}

#define FIND(result, name, arguments, ...) \
    cpython.name = find((const char *[2]){__VA_ARGS__}, &is_complete);

bool cpython_find(void) {
    bool is_complete = true;
    CPYTHON_FUNCTIONS(FIND)
    cpython.true_value = find((const char *[2]){"_Py_TrueStruct"}, &is_complete);
    cpython.set_tracer = dlsym(RTLD_DEFAULT, "_PyEval_SetTrace");
    dlerror(); // the program is not to find ours
    return is_complete;
}
