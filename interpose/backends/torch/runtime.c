#include "interpose/backends/torch/runtime.h"

#include <setjmp.h>

// From <unwind.h>, whose functions must stay out of this library.
enum { SEARCH_PHASE = 1, HANDLER_FRAME = 4, FORCED_UNWIND = 8 };
enum { HANDLER_FOUND = 6, CONTINUE_UNWINDING = 8 };

const struct object *_Atomic torch_library;
_Atomic bool torch_is_recognised;
static const struct object *_Atomic cpp_library;

void runtime_note_found(const struct object *object) {
    if (starts_with(object->soname, "libstdc++."))
        cpp_library = object; // which is never unloaded
}

static __thread jmp_buf *catcher;
static __thread void *caught;

// C has no `catch`, so this tells the unwinder that its frame has one, and leaves by a jump once
// the frames inside it are cleaned up. Only the assembler refers to it.
__attribute__((used)) static int catch_all(int version, int actions, uint64_t kind,
                                           void *exception) {
    (void)version, (void)kind;
    if (actions & HANDLER_FRAME) {
        caught = exception;
        _longjmp(*catcher, 1);
    }
    return actions & SEARCH_PHASE && !(actions & FORCED_UNWIND) ? HANDLER_FOUND
                                                                : CONTINUE_UNWINDING;
}

__attribute__((noinline)) static void run_under_catcher(void (*work)(void *), void *data) {
    ARCH_SET_PERSONALITY(catch_all);
    work(data);
    __asm__ volatile(""); // keeps the frame
}

static void forget_exception(void) {
    const struct object *library = cpp_library;
    void *(*begin)(void *) = library ? object_function(library, "__cxa_begin_catch") : NULL;
    void (*end)(void) = library ? object_function(library, "__cxa_end_catch") : NULL;
    if (begin && end) {
        begin(caught);
        end();
    }
}

bool runtime_try(void (*work)(void *data), void *data) {
    jmp_buf here;
    jmp_buf *volatile outer = catcher;
    catcher = &here;
    if (_setjmp(here)) {
        catcher = outer;
        forget_exception();
        return false;
    }
    run_under_catcher(work, data);
    catcher = outer;
    return true;
}

struct question {
    struct cpp_result (*function)(const void *tensor);
    const void *impl;
};

static void ask(void *data) {
    struct question *question = data;
    question->impl = question->function(&question->impl).words[0];
}

bool runtime_ask(void *function, const struct tensor *tensor, struct tensor *answer) {
    struct question question = {function, tensor->impl};
    if (!function || !runtime_try(ask, &question))
        return false;
    if (tensor_read(&question.impl, answer))
        return true;
    runtime_release(question.impl);
    return false;
}

// The C interface that AOTInductor uses has the only destructor that is surely exported. Its handle
// is an at::Tensor on the heap.
void runtime_release(const void *impl) {
    int (*make)(const void ***) = TORCH_FUNCTION("aoti_torch_new_uninitialized_tensor");
    int (*destroy)(const void **) = TORCH_FUNCTION("aoti_torch_delete_tensor_object");
    const void **handle;
    if (make && destroy && make(&handle) == 0) {
        *handle = impl;
        destroy(handle);
    }
}

const void *runtime_integers(const struct tensor *tensor) {
    int (*get_data)(const void *const *, const void **) = TORCH_FUNCTION("aoti_torch_get_data_ptr");
    const void *elements;
    return get_data && tensor->impl && tensor->device == DEVICE_CPU && tensor->rank >= 1 &&
                   tensor->rank <= 2 &&
                   (strcmp(tensor->type, "int32") == 0 || strcmp(tensor->type, "int64") == 0) &&
                   get_data(&tensor->impl, &elements) == 0
               ? elements
               : NULL;
}

int64_t integer_at(const struct tensor *tensor, const void *elements, int64_t index) {
    const int64_t *strides = tensor->sizes + INLINE_RANK;
    int64_t width = size_from_end(tensor, 1);
    int64_t at = index / width * strides[0] + index % width * strides[tensor->rank - 1];
    return strcmp(tensor->type, "int32") == 0 ? ((const int32_t *)elements)[at]
                                              : ((const int64_t *)elements)[at];
}
