#include "interpose/process/api/cpython.h"

#include <dlfcn.h>
#include <stddef.h>

struct cpython cpython;

// Some were renamed in 3.13.
static void *find(const char *name, const char *older_name, bool *is_complete) {
    void *found = dlsym(RTLD_DEFAULT, name);
    if (!found && older_name)
        found = dlsym(RTLD_DEFAULT, older_name);
    *is_complete &= found != NULL;
    return found;
}

#define RENAMED(name, older_name) find(#name, older_name, &is_complete)
#define FIND(name) RENAMED(name, NULL)

bool cpython_find(void) {
    bool is_complete = true;
    void *set_tracer = dlsym(RTLD_DEFAULT, "_PyEval_SetTrace");
    cpython = (struct cpython){
        .own_thread = FIND(PyGILState_GetThisThreadState),
        .running_thread = RENAMED(PyThreadState_GetUnchecked, "_PyThreadState_UncheckedGet"),
        .is_finalizing = RENAMED(Py_IsFinalizing, "_Py_IsFinalizing"),
        .start_thread = FIND(PyThread_start_new_thread),
        .adopt_thread = FIND(PyGILState_Ensure),
        .take_gil = FIND(PyEval_RestoreThread),
        .release_gil = FIND(PyEval_SaveThread),
        .interpreter = FIND(PyInterpreterState_Get),
        .first_thread = FIND(PyInterpreterState_ThreadHead),
        .next_thread = FIND(PyThreadState_Next),
        .frame_of = FIND(PyThreadState_GetFrame),
        .set_tracer = set_tracer,
        .keep = FIND(Py_IncRef),
        .drop = FIND(Py_DecRef),
        .get = FIND(PyObject_GetAttrString),
        .set = FIND(PyObject_SetAttrString),
        .contains = FIND(PyDict_Contains),
        .call = FIND(PyObject_CallFunction),
        .call_method = FIND(PyObject_CallMethod),
        .fetch_error = FIND(PyErr_Fetch),
        .restore_error = FIND(PyErr_Restore),
        .bytes_of = FIND(PyByteArray_AsString),
        .bytes_size = FIND(PyByteArray_Size),
        .resize_bytes = FIND(PyByteArray_Resize),
        .true_value = FIND(_Py_TrueStruct),
    };
    dlerror(); // the program is not to find ours
    return is_complete;
}
