// JAX on the CPU. It compiles each function to an executable of XLA's, whose products are priced
// from its text, and charged each time that it is started. That is on the user's thread, before the
// work.
//
// jaxlib exports nothing of XLA, and its repeated calls pass Python by. It keeps its symbol table,
// though, so four private functions are found there. If one is missing, nothing is changed.
#include <stdlib.h>

#include "interpose/backend/backend.h"
#include "interpose/backend/cpp.h"
#include "interpose/backends/jax/instructions.h"
#include "interpose/backends/jax/program.h"
#include "interpose/charge/parts.h"
#include "interpose/join/wake.h"
#include "interpose/state/environment.h"

#define RUN_PASSES "_ZN3xla3cpu11CpuCompiler12RunHloPassesE"
#define EXECUTABLE "3xla4ifrt20PjRtLoadedExecutable"
// An absl::Status that is well is 1, or 0 before 2024. No other is either.
#define STATUS_OK 1
// The result, `this`, the module, a device and the options.
#define OPTIMISE_WORDS 5

// jaxlib was built with libstdc++, and later with libc++. The functions are known by the
// starts of their names, since the rest holds the version of Abseil.
enum { VTABLE, GET_MODULES, EXECUTE, TO_STRING, OPTIMISE, SYMBOL_COUNT };
static const struct {
    const char *start;
    int symbol;
    bool is_of_libcxx;
} symbol_names[] = {
    {"_ZTVN" EXECUTABLE "E", VTABLE},
    {"_ZNK" EXECUTABLE "13GetHloModulesEv", GET_MODULES},
    {"_ZN" EXECUTABLE "7ExecuteE", EXECUTE},
    {"_ZNK3xla9HloModule8ToStringB5cxx11Ev", TO_STRING},
    {"_ZNK3xla9HloModule8ToStringEv", TO_STRING, true},
    {RUN_PASSES "St10unique_ptrINS_9HloModuleE", OPTIMISE},
    {RUN_PASSES "NSt3__110unique_ptrINS_9HloModuleE", OPTIMISE, true},
};
#define NAME_COUNT (sizeof symbol_names / sizeof *symbol_names)

static const struct blind_spot unknown = {
    "A JAX that flopspy does not recognise",
    "It knows those of PyPI from 0.6 to 0.12. Upgrade flopspy."};
static const struct blind_spot accelerated = {
    "JAX on a GPU or TPU", "Only its calls to NVIDIA's libraries count. To count the same work, "
                           "run it with JAX_PLATFORMS=cpu."};
static const struct blind_spot unpriced = {
    "An operation of JAX that has no price, such as a sparse product or its own LAPACK,",
    LOWER_BOUND};

static const struct object *_Atomic library;
static struct cpp_result (*get_modules)(const void *executable);
static struct cpp_result (*to_string)(const void *module);
static _Atomic bool has_plugin;
static bool has_libcxx;

// That is linked into the library, with a `delete` that nothing can have replaced.
static void release(void *memory) {
    if (has_libcxx)
        free(memory);
    else
        cpp_delete(library, memory);
}

// A module lives as long as its executable. Its program is released once another has its address.
static struct handle_table modules = {.value_size = sizeof(struct program)};
static struct handle_table executables = {.value_size = sizeof(struct program)};

static bool recall(const struct handle_table *table, const void *object, struct program *program) {
    HOLD_BRIEF_LOCK();
    const struct program *known = cpp_object_find(table, object);
    if (known)
        *program = *known;
    return known;
}

static struct program program_of_module(void *module, bool is_optimised) {
    struct program program;
    if (recall(&modules, module, &program))
        return program;
    // It is too long to lie inside the string, which may have been copied.
    char *text = to_string(module).words[has_libcxx ? 2 : 0];
    struct program unwanted = program = program_read(text, is_optimised);
    release(text);
    {
        HOLD_BRIEF_LOCK();
        struct program *kept = cpp_object_add(&modules, module);
        if (kept) {
            unwanted = *kept;
            *kept = program;
        }
    }
    program_release(&unwanted);
    return recall(&modules, module, &program) ? program : (struct program){.is_unreadable = true};
}

// Optimisation makes some products dense and others disappear, so the module is read before it.
static void *on_optimise(struct binding *binding, struct call_frame *frame) {
    KEEP_ERRNO();
    struct argument_cursor cursor = {.frame = frame};
    arch_skip_result(&cursor);
    arch_next_argument(&cursor, 1);
    void *module = *(void **)*arch_next_argument(&cursor, 1);
    if (module && run.chain.depth && !has_plugin)
        program_of_module(module, false);
    return binding->real;
}

// A std::shared_ptr. Its count, or the lower half of that, is one less in libc++.
struct shared_module {
    void *module;
    struct {
        void *vtable;
        int uses;
    } *count;
};

// The executable has one too.
static bool has_another_owner(const struct shared_module *shared) {
    return shared->module && shared->count && shared->count->uses > !has_libcxx;
}

// One from the persistent cache, or from before `import flopspy`, was not seen being optimised.
static struct program program_of_executable(void *executable) {
    struct program program = {.is_unreadable = true};
    if (recall(&executables, executable, &program))
        return program;
    struct cpp_result result = get_modules(executable);
    if ((uintptr_t)result.words[0] <= STATUS_OK) {
        struct shared_module *first = result.words[1], *end = result.words[2];
        if (end - first == 1 && has_another_owner(first))
            program = program_of_module(first->module, true);
        for (; first < end; first++)
            if (has_another_owner(first))
                __atomic_fetch_sub(&first->count->uses, 1, __ATOMIC_ACQ_REL);
        release(result.words[1]);
    }
    HOLD_BRIEF_LOCK();
    struct program *kept = cpp_object_add(&executables, executable);
    if (kept)
        *kept = program;
    return program;
}

static void list_work(struct parts *parts, const void *data) {
    const struct program *program = data;
    for (size_t i = 0; i < program->count; i++) {
        parts->call.operation = program->work[i].operation;
        part_end(parts, program->work[i].times);
    }
}

// The calls to LAPACK inside it count by themselves.
static void *on_execute(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    KEEP_ERRNO();
    if (has_plugin) {
        blind_spot_warn(&accelerated);
        return binding->real;
    }
    struct argument_cursor cursor = {.frame = frame};
    arch_skip_result(&cursor);
    struct program program = program_of_executable((void *)*arch_next_argument(&cursor, 1));
    if (program.is_unreadable || program.has_unpriced)
        blind_spot_warn(program.is_unreadable ? &unknown : &unpriced);
    parts_charge(binding, frame->caller, "a JAX function", list_work, &program);
    return binding->real;
}

// Most of its 700,000 names are turned away by their first word. The parts that a compiler has
// split off a function have a dot in theirs.
static bool find_symbols(const struct elf_file *file, const Elf64_Sym *found[SYMBOL_COUNT]) {
    uint64_t starts[NAME_COUNT];
    for (size_t i = 0; i < NAME_COUNT; i++)
        memcpy(&starts[i], symbol_names[i].start, sizeof *starts);
    int of_libcxx = 0;
    int missing = SYMBOL_COUNT;
    for (const Elf64_Sym *symbol = file->symbols;
         missing && symbol < file->symbols + file->symbol_count; symbol++) {
        const char *name = file->names + symbol->st_name;
        uint64_t start = 0;
        if (symbol->st_size && symbol->st_name + sizeof start < file->names_size)
            memcpy(&start, name, sizeof start);
        for (size_t i = 0; i < NAME_COUNT; i++) {
            if (start == starts[i] && !found[symbol_names[i].symbol] &&
                starts_with(name, symbol_names[i].start) && !strchr(name, '.')) {
                found[symbol_names[i].symbol] = symbol;
                of_libcxx += symbol_names[i].is_of_libcxx;
                missing--;
            }
        }
    }
    has_libcxx = of_libcxx;
    return !missing && of_libcxx != 1;
}

static bool watch(struct object *object, const struct elf_file *file) {
    const Elf64_Sym *symbols[SYMBOL_COUNT] = {0};
    if (library || file->stripped || !find_symbols(file, symbols))
        return false;
    void *addresses[SYMBOL_COUNT];
    for (int i = 0; i < SYMBOL_COUNT; i++)
        addresses[i] = (void *)(object->base + symbols[i]->st_value);
    size_t slots = symbols[VTABLE]->st_size / sizeof(void *);
    void **slot = addresses[VTABLE];
    while (slot < (void **)addresses[VTABLE] + slots && *slot != addresses[EXECUTE])
        slot++;
    if (slots > MOST_VIRTUAL_FUNCTIONS || slot == (void **)addresses[VTABLE] + slots)
        return false;
    get_modules = addresses[GET_MODULES];
    to_string = addresses[TO_STRING];
    library = object;
    struct binding *execute =
        binding_create(object, addresses[EXECUTE], &(struct hook){.handle = on_execute});
    const void *stub = execute ? binding_stub(execute) : NULL;
    if (!stub || !object_write(object, (void *)slot, (void *)&stub, sizeof stub))
        return false;
    // Without this, the counts are estimates.
    struct binding *optimise =
        binding_create(object, addresses[OPTIMISE],
                       &(struct hook){.handle = on_optimise, .words = OPTIMISE_WORDS});
    if (optimise)
        arch_detour(object, optimise, symbols[OPTIMISE]->st_size);
    return true;
}

static bool is_jaxs_lapack(const struct object *object) {
    return strstr(object->path, "/jaxlib/cpu/_lapack.");
}

static void note_found(struct object *object) {
    object->is_warned_of_when_used |= is_jaxs_lapack(object);
}

static void note_loaded(struct object *object, const struct elf_file *file) {
    if (object->hides_blas && is_jaxs_lapack(object))
        jax_has_own_lapack = true;
    const char *name = base_name(object->path);
    if (!starts_with(name, "libjax_common.") && !starts_with(name, "xla_extension."))
        return;
    wake_now();
    if (!watch(object, file)) {
        blind_spot_warn_for_good(&unknown);
        return;
    }
    object->library_name = "JAX";
    object->has_math = object->is_listed = true;
}

// JAX loads its plug-ins even then.
static bool is_kept_to_cpu(void) {
    return strcmp(environment_find(environ, "JAX_PLATFORMS") ?: "", "cpu") == 0;
}

// Each plug-in for an accelerator has this function. Its executables hold no text to read.
static bool claim(struct object *object, const char *name, struct hook *hook) {
    (void)hook;
    if (name[1] == 'e' && strcmp(name, "GetPjrtApi") == 0 &&
        !strstr(base_name(object->path), "tensorflow") && !is_kept_to_cpu())
        has_plugin = true;
    return false;
}

static void note_unloaded(const struct object *object) {
    if (object == library)
        library = NULL;
}

const struct backend jax_backend = {.name = "JAX",
                                    .initials = "G",
                                    .claim = claim,
                                    .found = note_found,
                                    .loaded = note_loaded,
                                    .unloaded = note_unloaded};
