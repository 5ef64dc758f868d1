// The few functions of CPython's C interface that the package's native half calls. They are looked
// up at its import, since the library links to no Python and serves every version.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct python_value python_value;   // PyObject
typedef struct python_thread python_thread; // PyThreadState

typedef int python_tracer(python_value *data, python_value *frame, int event, python_value *detail);

// Each with its result, its name here, its arguments, and its real name. Some were renamed in 3.13.
// clang-format off
#define CPYTHON_FUNCTIONS(F) \
    /* These need no GIL. */ \
    F(python_thread *, own_thread, (void), "PyGILState_GetThisThreadState") \
    /* The caller's, if it has the GIL. */ \
    F(python_thread *, running_thread, (void), "PyThreadState_GetUnchecked", \
      "_PyThreadState_UncheckedGet") \
    F(int, is_finalizing, (void), "Py_IsFinalizing", "_Py_IsFinalizing") \
    F(unsigned long, start_thread, (void (*)(void *), void *), "PyThread_start_new_thread") \
    F(int, adopt_thread, (void), "PyGILState_Ensure") /* gives it a state, and the GIL */ \
    F(void, take_gil, (python_thread *), "PyEval_RestoreThread") \
    \
    F(python_thread *, release_gil, (void), "PyEval_SaveThread") \
    F(void *, interpreter, (void), "PyInterpreterState_Get") \
    F(python_thread *, first_thread, (void *interpreter), "PyInterpreterState_ThreadHead") \
    F(python_thread *, next_thread, (python_thread *), "PyThreadState_Next") \
    F(python_value *, frame_of, (python_thread *), "PyThreadState_GetFrame") \
    \
    F(void, keep, (python_value *), "Py_IncRef") \
    F(void, drop, (python_value *), "Py_DecRef") \
    F(python_value *, get, (python_value *, const char *), "PyObject_GetAttrString") \
    F(int, set, (python_value *, const char *, python_value *), "PyObject_SetAttrString") \
    F(int, contains, (python_value *dict, python_value *key), "PyDict_Contains") \
    F(python_value *, call, (python_value *, const char *format, ...), "PyObject_CallFunction") \
    F(python_value *, call_method, (python_value *, const char *name, const char *format, ...), \
      "PyObject_CallMethod") \
    F(void, fetch_error, (python_value **, python_value **, python_value **), "PyErr_Fetch") \
    F(void, restore_error, (python_value *, python_value *, python_value *), "PyErr_Restore") \
    \
    F(void *, bytes_of, (const python_value *), "PyByteArray_AsString") \
    F(ssize_t, bytes_size, (const python_value *), "PyByteArray_Size") \
    F(int, resize_bytes, (python_value *, ssize_t), "PyByteArray_Resize")
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CPYTHON_MEMBER(result, name, arguments, ...) result(*name) arguments;

extern struct cpython {
    CPYTHON_FUNCTIONS(CPYTHON_MEMBER)
    int (*set_tracer)(python_thread *thread, python_tracer *tracer, python_value *data); // to 3.12
    python_value *true_value;
} cpython;

// False if one is missing.
bool cpython_find(void);
