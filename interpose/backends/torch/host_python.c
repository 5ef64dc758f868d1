#include "interpose/backends/torch/host_python.h"

#include "interpose/site/python/python.h"
#include "interpose/state/debug.h"

#define FILE_INPUT 257 // Py_file_input

#define RUN_LATER \
    "when_imported(WAITS_FOR, lambda _: exec(compile(SOURCE, '<flopspy>', 'exec'), globals()))"

extern const char when_imported_source[];

#define PYTHON(result, name, ...) \
    result (*name)(__VA_ARGS__) = python_object ? object_function(python_object, #name) : NULL; \
    if (!(name)) \
    return

void host_python_run(const struct host_module *module) {
    PYTHON(void *, Py_CompileStringExFlags, const char *, const char *, int, void *, int);
    PYTHON(void *, Py_BuildValue, const char *, ...);
    PYTHON(void *, PyEval_EvalCode, void *, void *, void *);
    PYTHON(void *, PyEval_GetBuiltins, void);
    PYTHON(void *, PyImport_AddModule, const char *);
    PYTHON(void *, PyModule_GetDict, void *);
    PYTHON(int, PyDict_Update, void *, void *);
    PYTHON(void, Py_DecRef, void *);
    PYTHON(int, PyErr_ExceptionMatches, void *);
    PYTHON(void, PyErr_SetInterrupt, void);
    PYTHON(void, PyErr_Clear, void);
    void **interrupt = object_variable(python_object, "PyExc_KeyboardInterrupt");
    const uintptr_t *given = module->given;
    void *first_names =
        Py_BuildValue("{sOsssis(kkkkkk)szsz}", "__builtins__", PyEval_GetBuiltins(), "__name__",
                      module->name, "IS_DEBUGGING", (int)debug_is_on, "GIVEN", given[0], given[1],
                      given[2], given[3], given[4], given[5], "WAITS_FOR", module->waits_for,
                      "SOURCE", module->waits_for ? module->source : NULL);
    void *names = first_names;
    if (names && module->is_importable) {
        void *added = PyImport_AddModule(module->name);
        names = added ? PyModule_GetDict(added) : NULL;
        names = names && PyDict_Update(names, first_names) == 0 ? names : NULL;
    }
    bool has_run = names;
    const char *const sources[] = {when_imported_source,
                                   module->waits_for ? RUN_LATER : module->source};
    for (size_t i = 0; has_run && i < sizeof sources / sizeof *sources; i++) {
        void *code = Py_CompileStringExFlags(sources[i], "<flopspy>", FILE_INPUT, NULL, -1);
        void *result = code ? PyEval_EvalCode(code, names, names) : NULL;
        has_run = result;
        Py_DecRef(result);
        Py_DecRef(code);
    }
    // A Ctrl-C that landed here is the program's.
    bool was_interrupted = !has_run && interrupt && PyErr_ExceptionMatches(*interrupt);
    PyErr_Clear();
    if (was_interrupted)
        PyErr_SetInterrupt();
    Py_DecRef(first_names);
}
