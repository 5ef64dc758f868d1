#include "interpose/backends/torch/generated.h"

#include <fcntl.h>

#include "base/output.h"
#include "interpose/backends/torch/inductor.h"
#include "interpose/site/python/python.h"
#include "report/model/ownership.h"

#define LONGEST_GRAPH ((size_t)64 << 20)

#define FIND(bytes, size, text) memmem(bytes, size, text, strlen(text))

// Each kernel is named after the operators that it came from, even if it only feeds them. Products
// with a vector never reach a library, and a batched product does not if a side has one row.
static bool names_own_product(const char *bytes, size_t size) {
    bool calls_bmm =
        FIND(bytes, size, "extern_kernels.bmm") || FIND(bytes, size, "aoti_torch_cpu_bmm");
    const char *end = bytes + size;
    for (const char *name = bytes; (name = FIND(name, (size_t)(end - name), "cpp_fused")); name++) {
        size_t length = 0;
        while (name + length < end && (name[length] == '_' || name[length] >= 'a' ||
                                       (name[length] >= '0' && name[length] <= '9')))
            length++;
        if (FIND(name, length, "_mv_") || FIND(name, length, "_addmv_") ||
            (FIND(name, length, "_dot_") && !FIND(name, length, "_dot_product")) ||
            (FIND(name, length, "_bmm_") && !calls_bmm))
            return true;
    }
    return false;
}

static bool graph_has_own_product(const char *path) {
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_RELEASE struct arena arena = {0};
    struct text source = {.arena = &arena};
    text_read(&source, descriptor, LONGEST_GRAPH);
    return names_own_product(text_string(&source), source.length);
}

bool is_generated_product(const struct object *object, const struct elf_file *file) {
    if (!is_compiled_graph(object->path) && !strstr(object->path, "/aotinductor/"))
        return false;
    // AOTInductor's libraries run with no graph object, which is what inductor.py charges.
    if (file->names && FIND(file->names, file->names_size, "AOTInductorModel"))
        return true;
    if (inductor_is_watched())
        return false;
    // With a C++ wrapper, the whole graph is one library.
    if (file->names && (FIND(file->names, file->names_size, "micro_gemm") ||
                        names_own_product(file->names, file->names_size)))
        return true;
    if (file->bytes && file->size < LONGEST_GRAPH && FIND(file->bytes, file->size, "micro_gemm"))
        return true;
    // The graph's Python file is what loads its kernels.
    struct python_stack stack;
    struct script_place place;
    for (int i = 0, depth = python_object && python_capture(&stack, true) ? stack.depth : 0;
         i < depth; i++) {
        python_describe(stack.frames[i], &place);
        if (is_compiled_graph(place.file))
            return graph_has_own_product(place.file);
    }
    return false;
}
