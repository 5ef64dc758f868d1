// The few functions of CPython's C interface that the package's native half calls. They are looked
// up at its import, since the library links to no Python and serves every version.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct python_value python_value;   // PyObject
typedef struct python_thread python_thread; // PyThreadState

typedef int python_tracer(python_value *data, python_value *frame, int event, python_value *detail);

// cpython.c has their real names.
extern struct cpython {
    // These need no GIL.
    python_thread *(*own_thread)(void);
    python_thread *(*running_thread)(void); // the caller's, if it has the GIL
    int (*is_finalizing)(void);
    unsigned long (*start_thread)(void (*function)(void *), void *data);
    int (*adopt_thread)(void); // gives a new thread a state, and the GIL
    void (*take_gil)(python_thread *thread);

    python_thread *(*release_gil)(void);
    void *(*interpreter)(void);
    python_thread *(*first_thread)(void *interpreter);
    python_thread *(*next_thread)(python_thread *thread);
    python_value *(*frame_of)(python_thread *thread);
    int (*set_tracer)(python_thread *thread, python_tracer *tracer, python_value *data); // to 3.12

    void (*keep)(python_value *value);
    void (*drop)(python_value *value);
    python_value *(*get)(python_value *value, const char *name);
    int (*set)(python_value *value, const char *name, python_value *attribute);
    int (*contains)(python_value *dict, python_value *key);
    python_value *(*call)(python_value *function, const char *format, ...);
    python_value *(*call_method)(python_value *value, const char *name, const char *format, ...);
    void (*fetch_error)(python_value **kind, python_value **error, python_value **traceback);
    void (*restore_error)(python_value *kind, python_value *error, python_value *traceback);

    // Of a bytearray.
    void *(*bytes_of)(const python_value *bytes);
    ssize_t (*bytes_size)(const python_value *bytes);
    int (*resize_bytes)(python_value *bytes, ssize_t size);

    python_value *true_value;
} cpython;

// False if one is missing.
bool cpython_find(void);
