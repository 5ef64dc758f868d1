// NumPy's and SciPy's FFTs and sparse products, and the products that NumPy does without a BLAS.
//
// Their modules export nothing but the function that starts them. So once that has run, the C
// functions behind the module's objects are replaced by stubs. Python sees the same objects.
#include "interpose/backends/numpy/routines.h"

// As in Python's methodobject.h and moduleobject.h.
enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_FASTCALL = 0x80, PY_MOD_EXEC = 2 };
struct method {
    const char *name;
    void *function;
    int flags;
};
struct slot {
    int kind;
    void *value;
};
#define SLOTS_OF_DEFINITION 7
#define METHOD_OF_DESCRIPTOR 3

// How a PyUFuncObject goes on after its header.
struct ufunc {
    int inputs, outputs, operands, identity;
    void **loops;
    void **data;
    int loop_count, reserved;
    const char *name;
    const uint8_t *types;
};

#define CALL_WORDS 4

// It is no part of NumPy, but is found in the same way: TensorFlow always loads it.
static void *on_lite_model(struct binding *binding, struct call_frame *frame) {
    static const struct blind_spot lite = {"TensorFlow Lite", LOWER_BOUND};
    (void)frame;
    KEEP_ERRNO();
    blind_spot_warn_for_good(&lite);
    return binding->real;
}

static const struct python_routine lite_routines[] = {
    {"CreateWrapperFromBuffer", .handle = on_lite_model},
    {"CreateWrapperFromFile", .handle = on_lite_model},
    {0},
};

static const struct extension {
    const char *name;
    const char *library;
    const struct python_routine *routines;
} extensions[] = {
    {"_multiarray_umath", "NumPy", product_routines},
    {"_pocketfft_umath", "NumPy's FFT", numpy_transforms},
    {"_pocketfft_internal", "NumPy's FFT", numpy_1_transforms},
    {"pypocketfft", "SciPy's FFT", scipy_transforms},
    {"pyduccfft", "SciPy's FFT", scipy_transforms},
    {"_sparsetools", "SciPy's sparse matrices", sparse_routines},
    {"_superlu", "SuperLU", superlu_routines},
    {"_pywrap_tensorflow_interpreter_wrapper", "TensorFlow Lite", lite_routines},
};
#define FOR_EACH_EXTENSION(each) \
    for (const struct extension *each = extensions; \
         each < extensions + sizeof extensions / sizeof *extensions; each++)

static const struct blind_spot unknown = {
    "A module of NumPy or SciPy that flopspy does not recognise", "Upgrade flopspy."};

static void *on_function(struct binding *binding, struct call_frame *frame) {
    const struct python_routine *routine = routine_of(binding);
    return backend_handle_often(binding, frame, routine->describe,
                                routine->kind == UFUNC ? FAILS_BY_HANDLER : FAILS_BY_NULL);
}

// A method's record may lie on the heap, and a table of loops may serve two ufuncs.
static bool replace(void **place, const struct hook *hook) {
    if (binding_of_stub(*place))
        return true;
    struct object *owner = bind_object_at((uintptr_t)*place);
    struct binding *binding = owner ? binding_create(owner, *place, hook) : NULL;
    const void *stub = binding ? binding_stub(binding) : NULL;
    const struct object *holder = bind_object_at((uintptr_t)place);
    if (stub && holder)
        return object_write(holder, (void *)place, (void *)&stub, sizeof stub);
    if (stub)
        __atomic_store_n(place, (void *)stub, __ATOMIC_RELEASE);
    return stub;
}

static struct hook hook_for(const struct python_routine *routine) {
    struct hook hook = {
        .handle = routine->handle ?: on_function, .data = routine, .words = CALL_WORDS};
    tripwire_hook(routine->spot, &hook);
    return hook;
}

static bool watch_method(struct method *method, const struct python_routine *routine) {
    int convention = method->flags & ~METH_KEYWORDS;
    struct hook hook = hook_for(routine);
    hook.state[STATE_IS_FAST_CALL] = convention == METH_FASTCALL;
    hook.state[STATE_HAS_KEYWORDS] = (method->flags & METH_KEYWORDS) != 0;
    return (convention == METH_VARARGS || convention == METH_FASTCALL) &&
           strcmp(method->name, routine->name) == 0 && replace(&method->function, &hook);
}

static bool watch_loops(const struct ufunc *ufunc, const struct python_routine *routine) {
    if (ufunc->operands != ufunc->inputs + ufunc->outputs || ufunc->operands != 3 ||
        ufunc->loop_count <= 0 || strcmp(ufunc->name, routine->name) != 0)
        return false;
    bool is_done = true;
    for (int i = 0; i < ufunc->loop_count; i++) {
        struct hook hook = hook_for(routine);
        hook.state[STATE_TYPE] = ufunc->types[(size_t)i * 3];
        if (type_name(hook.state[STATE_TYPE]))
            is_done &= replace(&ufunc->loops[i], &hook);
    }
    return is_done;
}

static bool watch(void *object, const struct python_routine *routine) {
    const char *type = type_name_of(object);
    void *const *members = members_of(object);
    if (routine->kind == UFUNC)
        return strcmp(type, "numpy.ufunc") == 0 && watch_loops((const void *)members, routine);
    if (routine->kind == ARRAY_METHOD)
        return strcmp(type, "method_descriptor") == 0 &&
               watch_method(members[METHOD_OF_DESCRIPTOR], routine);
    return strcmp(type, "builtin_function_or_method") == 0 && watch_method(members[0], routine);
}

// Versions differ in which routines they have, but each has the first of its table.
static void watch_module(void *module, const struct extension *extension) {
    KEEP_ERRNO();
    void *names = PYTHON(void *, PyModule_GetDict, module);
    void *ndarray = names ? PYTHON(void *, PyDict_GetItemString, names, "ndarray") : NULL;
    if (ndarray && extension == extensions)
        objects_note_array_type(ndarray);
    bool is_known = names;
    for (const struct python_routine *routine = extension->routines; names && routine->name;
         routine++) {
        bool is_method = routine->kind == ARRAY_METHOD;
        void *object = !is_method ? PYTHON(void *, PyDict_GetItemString, names, routine->name)
                       : ndarray  ? PYTHON(void *, PyObject_GetAttrString, ndarray, routine->name)
                                  : NULL;
        is_known &= object ? watch(object, routine) : routine != extension->routines;
        PYTHON(void, Py_DecRef, is_method ? object : NULL);
    }
    PYTHON(void, PyErr_Clear);
    if (!is_known)
        blind_spot_warn_for_good(&unknown);
}

static void *on_execute_module(struct binding *binding, struct call_frame *frame) {
    arch_call(binding->real, frame, 1);
    if ((int)frame->result[0] == 0)
        watch_module(frame_pointer(frame, 0), binding->hook.data);
    return NULL;
}

// It returns the module, or a definition whose last step will fill one in.
static void *on_start_module(struct binding *binding, struct call_frame *frame) {
    arch_call(binding->real, frame, 0);
    void *made = (void *)frame->result[0];
    KEEP_ERRNO();
    if (!made)
        return NULL;
    if (objects_prepare() && strcmp(type_name_of(made), "moduledef") != 0) {
        watch_module(made, binding->hook.data);
        return NULL;
    }
    void **last_step = NULL;
    for (struct slot *slot = objects_prepare() ? members_of(made)[SLOTS_OF_DEFINITION] : NULL;
         slot && slot->kind; slot++)
        last_step = slot->kind == PY_MOD_EXEC ? &slot->value : last_step;
    if (!last_step || !replace(last_step, &(struct hook){.handle = on_execute_module,
                                                         .data = binding->hook.data}))
        blind_spot_warn_for_good(&unknown);
    return NULL;
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[1] != 'y' || name[2] != 'I' || !starts_with(name, "PyInit_") || object->is_executable)
        return false;
    FOR_EACH_EXTENSION(each) {
        if (strcmp(name + strlen("PyInit_"), each->name) == 0) {
            *hook = (struct hook){.handle = on_start_module, .data = each};
            object->library_name = each->library;
            return true;
        }
    }
    return false;
}

// A later Python may start its modules in another way.
static void note_loaded(struct object *object, const struct elf_file *file) {
    (void)file;
    const char *name = base_name(object->path);
    FOR_EACH_EXTENSION(each) {
        if (!object->library_name && starts_with(name, each->name) &&
            name[strlen(each->name)] == '.')
            blind_spot_warn_for_good(&unknown);
    }
}

// NumPy keeps its modules' old names for stand-ins, which have no definition.
static void catch_up(void) {
    KEEP_ERRNO();
    void *modules = objects_prepare()
                        ? PYTHON(void *, PyDict_Copy, PYTHON(void *, PyImport_GetModuleDict))
                        : NULL;
    void *module;
    for (ssize_t at = 0; modules && PYTHON(int, PyDict_Next, modules, &at, NULL, &module);) {
        const char *name =
            strcmp(type_name_of(module), "module") == 0 && PYTHON(void *, PyModule_GetDef, module)
                ? PYTHON(const char *, PyModule_GetName, module)
                : NULL;
        name = name && strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
        FOR_EACH_EXTENSION(each) {
            if (name && strcmp(name, each->name) == 0)
                watch_module(module, each);
        }
    }
    if (modules) {
        PYTHON(void, Py_DecRef, modules);
        PYTHON(void, PyErr_Clear);
    }
}

const struct backend numpy_backend = {
    .name = "NumPy", .initials = "P", .claim = claim, .loaded = note_loaded, .imported = catch_up};
