// The numbers here are those of dnnl_types.h.
#include "interpose/backends/dnnl/library.h"
#include "interpose/bind/binding.h"

enum { QUERY_KIND = 2, QUERY_RANK = 256, QUERY_SIZES, QUERY_TYPE, QUERY_FORMAT = 262 };
enum { FORMAT_SPARSE = 4 };

// How dnnl_memory_desc_t begins in version 2. In version 3 it is opaque.
struct layout_2 {
    int rank;
    int64_t sizes[DNNL_MAX_RANK];
    int type;
};

// Threads that do this at once find the same.
static void find_functions(struct dnnl_library *library) {
    const struct object *object = library->object;
    const int *(*get_version)(void) = object_function(object, "dnnl_version");
    int major = get_version ? *get_version() : 0;
    library->get_description = object_function(object, "dnnl_primitive_get_primitive_desc");
    library->query = object_function(object, "dnnl_primitive_desc_query");
    library->query_layout = object_function(object, "dnnl_primitive_desc_query_md");
    library->get_layout = object_function(object, "dnnl_memory_get_memory_desc");
    library->ask_layout = object_function(object, "dnnl_memory_desc_query");
    bool is_known = library->get_description && library->query && library->query_layout &&
                    library->get_layout && (major == 2 || (major == 3 && library->ask_layout));
    library->version = is_known ? major : -1;
}

bool dnnl_prepare(struct dnnl_library *library) {
    if (!library->version)
        find_functions(library);
    return library->version > 0;
}

enum primitive_kind dnnl_kind(const struct dnnl_library *library, const void *description) {
    // In the order of our own.
    static const int numbers[][5] = {{5, 6, 13, 18, 14}, {5, 6, 10, 14, 11}};
    int number = 0;
    library->query(description, QUERY_KIND, 0, &number);
    for (enum primitive_kind kind = PRIMITIVE_CONVOLUTION; kind <= PRIMITIVE_RNN; kind++)
        if (numbers[library->version - 2][kind - 1] == number)
            return kind;
    return PRIMITIVE_OTHER;
}

static struct dnnl_tensor read_layout(const struct dnnl_library *library, const void *layout) {
    static const char *const types[] = {"other", "float16",     "bfloat16",   "float32",
                                        "int32", "int8",        "uint8",      "float64",
                                        "other", "float8_e5m2", "float8_e4m3"};
    struct dnnl_tensor tensor = {0};
    int type = 0;
    int format = 0;
    if (layout && library->version == 2) {
        const struct layout_2 *fields = layout;
        tensor = (struct dnnl_tensor){.rank = fields->rank, .sizes = fields->sizes};
        type = fields->type;
    } else if (layout) {
        library->ask_layout(layout, QUERY_RANK, &tensor.rank);
        library->ask_layout(layout, QUERY_SIZES, (void *)&tensor.sizes);
        library->ask_layout(layout, QUERY_TYPE, &type);
        library->ask_layout(layout, QUERY_FORMAT, &format);
    }
    tensor.rank = tensor.sizes ? tensor.rank : 0;
    tensor.type = types[(size_t)type < sizeof types / sizeof *types ? type : 0];
    tensor.is_sparse = format == FORMAT_SPARSE;
    return tensor;
}

struct dnnl_tensor dnnl_operand(const struct dnnl_library *library, const void *description,
                                int operand) {
    return read_layout(library, library->query_layout(description, operand, 0));
}

struct dnnl_tensor dnnl_memory(const struct dnnl_library *library, const void *memory) {
    const void *layout = NULL;
    if (memory)
        library->get_layout(memory, &layout);
    return read_layout(library, layout);
}

// DNNL_ARG_ATTR_POST_OP_DW. Higher bits number the other fused operations.
bool dnnl_is_fused_convolution(const struct dnnl_library *library, int role) {
    int mark = library->version == 2 ? 8192 : 16384;
    return role >= mark && role < 2 * mark;
}
