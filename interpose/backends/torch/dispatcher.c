// A kernel has a boxed form, which takes its arguments from a stack of tagged values, and may have
// unboxed ones, whose C++ signatures no schema tells. So only the boxed form is wrapped, and the
// others are taken away. The dispatcher then boxes every call, as it does for kernels in Python. It
// checks a kernel against its schema by those forms, so that is done only once it has both.
#include "interpose/backends/torch/dispatcher.h"

#include "interpose/backend/backend.h"
#include "interpose/backends/torch/boxed.h"
#include "interpose/backends/torch/contraction.h"
#include "interpose/backends/torch/device.h"
#include "interpose/backends/torch/runtime.h"

#define ENTRY "3c104impl13OperatorEntry"
#define DISPATCHER "_ZN3c1010Dispatcher"
#define FALLTHROUGH \
    "_ZN3c1018fallthrough_kernelEPNS_14OperatorKernelERKNS_14OperatorHandleENS_" \
    "14DispatchKeySetEPS" \
    "t6vectorINS_6IValueESaIS7_EE"

// Its functor, the operator's handle, the dispatch keys and the stack.
#define BOXED_WORDS 4
// More than either function that registers takes.
#define REGISTER_WORDS_PASSED 10
#define KEY_COUNT 256
#define MOST_KERNELS 2048

// How a c10::KernelFunction begins.
struct kernel {
    void *functor;
    void *boxed;
    void *unboxed[2];
};

static struct wrapped {
    const struct kernel_row *row;
    _Atomic enum { SCHEMA_UNREAD, SCHEMA_FITS, SCHEMA_DIFFERS } state;
    struct schema schema;
} wrapped[MOST_KERNELS];
static _Atomic size_t wrapped_count;

static void (*_Atomic range_handler)(const char *name);

static void *dump_state_of_new_strings(void) {
    return TORCH_FUNCTION("_ZNK" ENTRY "9dumpStateB5cxx11Ev");
}

// Wheels before PyTorch 2.7 may have the old std::string, which is one pointer to shared text.
static void forget_string(void *const *string) {
    if (dump_state_of_new_strings() && string[0] != &string[2])
        cpp_delete(torch_library, string[0]);
}

struct schema_search {
    const void *entry;
    struct wrapped *kernel;
    bool fits;
};

static void search_schema(void *data) {
    struct schema_search *search = data;
    struct cpp_result (*dump_state)(const void *) =
        dump_state_of_new_strings() ?: TORCH_FUNCTION("_ZNK" ENTRY "9dumpStateEv");
    if (!dump_state)
        return;
    // It is too long to lie inside the string, which may have been copied.
    struct cpp_result state = dump_state(search->entry);
    const char *line = strstr(state.words[0], "\nschema: ");
    struct schema schema;
    search->fits = line && schema_read(strchrnul(line, '('), search->kernel->row->roles, &schema);
    if (search->fits)
        search->kernel->schema = schema;
    forget_string(state.words);
}

// A schema may be defined after its kernel, so it is read at the first call.
static bool schema_fits(struct wrapped *kernel, const void *const *handle) {
    if (kernel->state == SCHEMA_UNREAD) {
        struct schema_search search = {*handle, kernel, false};
        runtime_try(search_schema, &search);
        kernel->state = search.fits ? SCHEMA_FITS : SCHEMA_DIFFERS;
    }
    return kernel->state == SCHEMA_FITS;
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    KEEP_ERRNO();
    struct wrapped *kernel = (struct wrapped *)binding->hook.data;
    const struct kernel_row *row = kernel->row;
    struct kernel_operands operands = {0};
    if (!*row->roles)
        return cannot_price(row->describe(&operands, operation));
    if (!schema_fits(kernel, frame_pointer(frame, 1)))
        return cannot_price(&changed_operator);
    bool is_read = boxed_read(&kernel->schema, frame_pointer(frame, 3), &operands);
    const struct tensor *first = &operands.base.a;
    if (first->impl && !device_computes(first->device))
        return ANSWER_PASS_ON;
    if (!is_read || !first->impl)
        return cannot_price(&changed_operator);

    const struct blind_spot *spot = kernel_row_describe(row, &operands, operation);
    if (spot)
        return cannot_price(spot);
    device_place(operation, first->device);
    bool is_empty =
        operation->size_count || (!first->elements && tensor_kind(first) != TENSOR_NESTED);
    return operation->flops ? ANSWER_COUNT : is_empty ? ANSWER_NO_WORK : ANSWER_PASS_ON;
}

static void *on_kernel(struct binding *binding, struct call_frame *frame) {
    const struct kernel_row *row = ((const struct wrapped *)binding->hook.data)->row;
    if (row->keys & KEYS_RANGE) {
        range_handler(strcmp(row->routine, "begin") == 0 ? boxed_text(frame_pointer(frame, 3), 2)
                                                         : NULL);
        return binding->real;
    }
    return row->describe ? backend_handle(binding, frame, describe, FAILS_BY_EXCEPTION)
                         : contraction_run(binding, frame, row->routine);
}

// Keys are known by their names, since their numbers change. Those of autograd and the like are
// none of these: they pass the call on to one that is, and tracing stops before it.
static int kind_of_key(uint16_t key) {
    const char *name = dispatch_key_name(key);
    if (starts_with(name, "CompositeExplicit"))
        return KEYS_CPU;
    if (strcmp(name, "CompositeImplicitAutograd") == 0 ||
        strcmp(name, "FuncTorchBatchedDecomposition") == 0)
        return KEYS_COMPOSITE;
    const char *device = strstr(name, "CUDA") ?: strstr(name, "CPU");
    if (!device)
        return 0;
    if (starts_with(name, "Sparse"))
        return KEYS_SPARSE;
    if (starts_with(name, "NestedTensor"))
        return KEYS_NESTED;
    if (device > name && !starts_with(name, "Quantized") && !starts_with(name, "Mkldnn"))
        return 0;
    return starts_with(device, "CUDA") ? KEYS_CUDA : KEYS_CPU;
}

// Returns whether it was changed. PyTorch knows the fallthrough by its address.
static bool wrap(const char *name, int kind, struct kernel *kernel) {
    if (kind == KEYS_COMPOSITE && starts_with(name, "quantized::"))
        packed_note_kernel(name, kernel->functor, kernel->unboxed[0]);
    const struct kernel_row *row = kernel_row_for(name, kind | (range_handler ? KEYS_RANGE : 0));
    if (!row || !kernel->boxed || binding_of_stub(kernel->boxed) ||
        kernel->boxed == TORCH_FUNCTION(FALLTHROUGH))
        return false;
    size_t number = wrapped_count++;
    struct hook hook = {.handle = on_kernel, .words = BOXED_WORDS};
    struct binding *binding = NULL;
    if (number < MOST_KERNELS) {
        wrapped[number].row = row;
        hook.data = &wrapped[number];
        binding = binding_create((struct object *)torch_library, kernel->boxed, &hook);
    }
    if (!binding) {
        blind_spot_warn_for_good(&unpriced_operator);
        return false;
    }
    kernel->boxed = (void *)binding_stub(binding);
    kernel->unboxed[0] = kernel->unboxed[1] = NULL;
    return true;
}

static bool is_wanted(const char *name) {
    return (*name == 'q' && starts_with(name, "quantized::")) ||
           kernel_row_for(name, ~KEYS_META & ~(range_handler ? 0 : KEYS_RANGE));
}

static void *the_dispatcher(void) {
    void *(*singleton)(void) = TORCH_FUNCTION(DISPATCHER "13realSingletonEv");
    return singleton ? singleton() : NULL;
}

// Takes a c10::OperatorName. Returns false if this PyTorch lacks the means.
static bool wrap_operator(const char *const *name) {
    struct cpp_result (*find)(void *, const void *) =
        TORCH_FUNCTION(DISPATCHER "10findSchemaERKNS_12OperatorNameE");
    bool (*has_kernel)(void *, uint16_t) =
        TORCH_FUNCTION("_ZNK" ENTRY "23hasKernelForDispatchKeyENS_11DispatchKeyE");
    struct kernel *(*kernel_for)(void *, uint16_t) =
        TORCH_FUNCTION("_ZNK" ENTRY "20kernelForDispatchKeyENS_11DispatchKeyE");
    void (*update_table)(void *, void *, uint16_t) =
        TORCH_FUNCTION("_ZN" ENTRY "20updateDispatchTable_ERKNS_10DispatcherENS_11DispatchKeyE");
    void *dispatcher = the_dispatcher();
    if (!dispatcher || !find || !has_kernel || !kernel_for || !update_table)
        return false;
    static uint8_t kinds[KEY_COUNT];
    static _Atomic bool are_known;
    for (uint16_t key = 0; !are_known && key < KEY_COUNT; key++)
        kinds[key] = (uint8_t)kind_of_key(key);
    are_known = true;
    // An optional handle, which begins with the operator's entry.
    struct cpp_result found = find(dispatcher, name);
    void *entry = (uint8_t)(uintptr_t)found.words[2] ? found.words[0] : NULL;
    for (uint16_t key = 0; entry && key < KEY_COUNT; key++)
        if (kinds[key] && has_kernel(entry, key) && wrap(*name, kinds[key], kernel_for(entry, key)))
            update_table(entry, dispatcher, key);
    return true;
}

static void wrap_or_warn(void *name) {
    static const struct blind_spot unknown = {
        "This PyTorch's dispatcher is not one that flopspy knows. A quantized or sparse operator",
        "Upgrade flopspy, or use an older PyTorch."};
    if (!wrap_operator(name))
        blind_spot_warn_for_good(&unknown);
}

// For the methods that give an operator's entry a kernel or its schema. It begins with its name.
static void *on_register(struct binding *binding, struct call_frame *frame) {
    const char **name = frame_pointer(frame, 0);
    if (!torch_is_recognised || !is_wanted(*name))
        return binding->real;
    arch_call(binding->real, frame, REGISTER_WORDS_PASSED);
    KEEP_ERRNO();
    runtime_try(wrap_or_warn, name);
    return NULL;
}

bool dispatcher_claim(const char *name, struct hook *hook) {
    if (!starts_with(name, "_ZN" ENTRY "14registerKernelE") &&
        !starts_with(name, "_ZN" ENTRY "14registerSchemaE"))
        return false;
    *hook = (struct hook){.handle = on_register};
    return true;
}

static void wrap_registered(void *is_done) {
    struct cpp_result (*all_names)(void *) = TORCH_FUNCTION(DISPATCHER "13getAllOpNamesEv");
    if (!all_names || !the_dispatcher())
        return;
    // Each is two strings: the name and the overload.
    size_t string_words = dump_state_of_new_strings() ? 4 : 1;
    struct cpp_result names = all_names(the_dispatcher());
    for (void **each = names.words[0]; each < (void **)names.words[1]; each += 2 * string_words) {
        if (is_wanted(*each))
            wrap_or_warn(each);
        forget_string(each);
        forget_string(each + string_words);
    }
    cpp_delete(torch_library, names.words[0]);
    *(bool *)is_done = true;
}

void dispatcher_catch_up(void) {
    static const struct blind_spot earlier = {
        "PyTorch was imported before flopspy. A quantized, sparse or Fourier operator",
        "Import flopspy first."};
    bool is_done = false;
    if (torch_is_recognised && (!runtime_try(wrap_registered, &is_done) || !is_done))
        blind_spot_warn_for_good(&earlier);
}

void dispatcher_watch_ranges(void (*tell)(const char *name)) {
    range_handler = tell;
    dispatcher_catch_up();
}
