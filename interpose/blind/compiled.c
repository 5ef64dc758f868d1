#include "interpose/blind/compiled.h"

#include <fcntl.h>
#include <unistd.h>

#include "interpose/python/python.h"
#include "report/output.h"
#include "report/ownership.h"

#define LONGEST_GRAPH ((size_t)64 << 20)

// Each kernel is named after the operators that it came from. These three never reach a library.
static bool names_vector_product(const char *source) {
    static const char *const operators[] = {"_mv_", "_addmv_", "_dot_"};
    for (const char *name = source; (name = strstr(name, "\ncpp_fused")); name++) {
        size_t length = strcspn(name, " =");
        for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
            const char *found = memmem(name, length, operators[i], strlen(operators[i]));
            if (found && !starts_with(found, "_dot_product"))
                return true;
        }
    }
    return false;
}

static bool graph_has_vector_product(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct arena arena = {0};
    struct text source = {.arena = &arena};
    text_read(&source, descriptor, LONGEST_GRAPH);
    close(descriptor);
    bool found = names_vector_product(text_string(&source));
    arena_release(&arena);
    return found;
}

bool is_generated_product(const struct object *object, const struct elf_file *file) {
    if (!is_compiled_graph(object->path))
        return false;
    if (file->bytes && memmem(file->bytes, file->size, "micro_gemm", strlen("micro_gemm")))
        return true;
    // The graph's Python file is what loads its kernels.
    struct python_stack stack;
    struct python_place place;
    for (int i = 0, depth = python_object && python_capture(&stack, true) ? stack.depth : 0;
         i < depth; i++) {
        python_describe(stack.frames[i], &place);
        if (is_compiled_graph(place.file))
            return graph_has_vector_product(place.file);
    }
    return false;
}
