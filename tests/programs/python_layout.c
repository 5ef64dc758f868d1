// Prints each offset of python_layouts beside the one in the headers of the Python it is built for.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "base/python/layout.h"

#define SHOW(ours, theirs) printf("%s %d %d\n", #ours, (int)(ours), (int)(theirs))

static void show_frames(const struct python_layout *l) {
#if PY_MINOR_VERSION == 10
    SHOW(l->thread_frame, offsetof(PyThreadState, frame));
    SHOW(l->frame_previous, offsetof(PyFrameObject, f_back));
    SHOW(l->frame_code, offsetof(PyFrameObject, f_code));
    SHOW(l->frame_position, offsetof(PyFrameObject, f_lasti));
#else
    SHOW(l->frame_previous, offsetof(_PyInterpreterFrame, previous));
    SHOW(l->thread_id, offsetof(PyThreadState, native_thread_id));
    SHOW(l->frame_owner, offsetof(_PyInterpreterFrame, owner));
    SHOW(FIRST_HIDDEN_OWNER, FRAME_OWNED_BY_FRAME_OBJECT + 1);
    SHOW(l->code_instructions, offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    SHOW(l->thread_frame, offsetof(PyThreadState, cframe));
    SHOW(l->through_cframe, offsetof(_PyCFrame, current_frame));
    SHOW(l->frame_code, offsetof(_PyInterpreterFrame, f_code));
    SHOW(l->frame_position, offsetof(_PyInterpreterFrame, prev_instr));
#elif PY_MINOR_VERSION >= 13
    SHOW(l->thread_frame, offsetof(PyThreadState, current_frame));
    SHOW(l->frame_code, offsetof(_PyInterpreterFrame, f_executable));
    SHOW(l->frame_position, offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#if PY_MINOR_VERSION <= 11
    SHOW(THREAD_TRACER(l->minor), offsetof(PyThreadState, c_tracefunc));
    SHOW(THREAD_TRACER_DATA(l->minor), offsetof(PyThreadState, c_traceobj));
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    SHOW(l->code_copies, offsetof(PyCodeObject, co_tlbc));
#endif
}

int main(void) {
    const struct python_layout *l = python_layouts;
    while (l->minor != PY_MINOR_VERSION || l->object_size != sizeof(PyObject))
        l++;
    show_frames(l);
    SHOW(THREAD_PREVIOUS, offsetof(PyThreadState, prev));
    SHOW(THREAD_NEXT, offsetof(PyThreadState, next));
    SHOW(THREAD_INTERPRETER, offsetof(PyThreadState, interp));
    SHOW(l->code_first_line, offsetof(PyCodeObject, co_firstlineno));
    SHOW(l->code_file, offsetof(PyCodeObject, co_filename));
    SHOW(l->code_name, offsetof(PyCodeObject, co_name));
    SHOW(l->code_lines, offsetof(PyCodeObject, co_linetable));
    SHOW(l->object_size, offsetof(PyObject, ob_type) + sizeof(void *));
    SHOW(OBJECT_LENGTH, offsetof(PyVarObject, ob_size) - sizeof(PyObject));
    SHOW(TYPE_NAME, offsetof(PyTypeObject, tp_name) - sizeof(PyObject));
    SHOW(TYPE_DEALLOCATE, offsetof(PyTypeObject, tp_dealloc) - sizeof(PyObject));
    SHOW(BYTES_DATA, offsetof(PyBytesObject, ob_sval) - sizeof(PyObject));
    SHOW(STRING_STATE, offsetof(PyASCIIObject, state) - sizeof(PyObject));
    SHOW(l->ascii_size, sizeof(PyASCIIObject));
    SHOW(l->unicode_size, sizeof(PyCompactUnicodeObject));
    PyASCIIObject string = {.state = {.kind = 4, .compact = 1, .ascii = 1}};
    uint32_t state;
    memcpy(&state, &string.state, sizeof state);
    SHOW(28 << l->kind_shift, state);
    return 0;
}
