// oneDNN 2 and 3: its primitives, and its own matrix products. A primitive is an operation that is
// prepared once and executed many times. oneDNN can be asked for its sizes at each execution.
#include "interpose/backend/backend.h"
#include "interpose/backend/claims.h"
#include "interpose/backend/layers.h"

// The numbers here are those of dnnl_types.h.
#define DNNL_MAX_RANK 12

enum primitive_kind {
    PRIMITIVE_OTHER,
    PRIMITIVE_CONVOLUTION,
    PRIMITIVE_DECONVOLUTION,
    PRIMITIVE_INNER_PRODUCT,
    PRIMITIVE_MATMUL,
    PRIMITIVE_RNN,
};

// Values of dnnl_query_t. The next one up is each one's gradient.
enum operand { OPERAND_SOURCE = 129, OPERAND_WEIGHTS = 131, OPERAND_DESTINATION = 133 };

struct dnnl_tensor {
    int rank; // zero if the primitive has no such operand
    const int64_t *sizes;
    const char *type;
    bool is_sparse;
};

// dnnl_exec_arg_t
struct dnnl_argument {
    int role;
    const void *memory;
};

struct dnnl_library {
    const struct object *object; // NULL if this record is free
    _Atomic int version;         // zero until it is first asked; negative if it is not known
    int (*_Atomic get_description)(const void *primitive, const void **description);
    int (*_Atomic query)(const void *description, int what, int index, void *result);
    const void *(*_Atomic query_layout)(const void *description, int what, int index);
    int (*_Atomic get_layout)(const void *memory, const void **layout);
    int (*_Atomic ask_layout)(const void *layout, int what, void *result); // from version 3
};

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

static enum primitive_kind dnnl_kind(const struct dnnl_library *library, const void *description) {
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

// DNNL_ARG_ATTR_POST_OP_DW. Higher bits number the other fused operations.
static bool dnnl_is_fused_convolution(const struct dnnl_library *library, int role) {
    int mark = library->version == 2 ? 8192 : 16384;
    return role >= mark && role < 2 * mark;
}

#define MAX_LIBRARIES 8

enum { ROLE_SOURCE = 1, ROLE_DESTINATION = 17 };

static struct dnnl_library libraries[MAX_LIBRARIES];

static const struct blind_spot unknown = {"A version of oneDNN other than 2 or 3",
                                          "Upgrade flopspy."};
static const struct blind_spot unpriced = {
    "A oneDNN graph, microkernel, recurrent layer, sparse product or fused second convolution",
    LOWER_BOUND};

static struct dnnl_library *library_of(const struct object *object) {
    for (struct dnnl_library *library = libraries; library < libraries + MAX_LIBRARIES; library++)
        if (library->object == object)
            return library;
    return NULL;
}

struct execution {
    const struct dnnl_library *library;
    const struct dnnl_argument *arguments;
    int argument_count;
    struct dnnl_tensor source;
    struct dnnl_tensor weights;
    struct dnnl_tensor destination;
};

// A backward primitive has gradients in the place of some operands, and of the same sizes.
static struct dnnl_tensor operand_or_gradient(const struct dnnl_library *library,
                                              const void *description, enum operand operand,
                                              struct operation *operation) {
    struct dnnl_tensor tensor =
        read_layout(library, library->query_layout(description, (int)operand, 0));
    if (tensor.rank)
        return tensor;
    operation->direction = DIRECTION_BACKWARD;
    return read_layout(library, library->query_layout(description, (int)operand + 1, 0));
}

static int64_t elements(struct dnnl_tensor tensor, int from, int to) {
    uint64_t count = 1;
    for (int i = from; i < to; i++)
        count *= (uint64_t)tensor.sizes[i];
    return (int64_t)count;
}

// Grouped weights have one more dimension, in front.
static void convolution(const struct execution *e, bool transposed, struct operation *operation) {
    struct convolution c = {.dimensions = e->source.rank - 2,
                            .transposed = transposed,
                            .batch = e->source.sizes[0],
                            .in_channels = e->source.sizes[1],
                            .out_channels = e->destination.sizes[1],
                            .groups = e->weights.rank > e->source.rank ? e->weights.sizes[0] : 1};
    if (c.dimensions < 1 || c.dimensions > MAX_SPATIAL_DIMENSIONS)
        return;
    for (int i = 0; i < c.dimensions; i++) {
        c.input[i] = e->source.sizes[2 + i];
        c.output[i] = e->destination.sizes[2 + i];
        c.kernel[i] = e->weights.sizes[e->weights.rank - c.dimensions + i];
    }
    // The destination is then the second convolution's, which may be smaller.
    for (int i = 0; i < e->argument_count; i++)
        if (dnnl_is_fused_convolution(e->library, e->arguments[i].role))
            blind_spot_warn(&unpriced);
    describe_convolution(operation, &c, 1);
}

// Some sizes may be given only at run time.
static struct dnnl_tensor as_executed(const struct execution *e, struct dnnl_tensor planned,
                                      int role) {
    bool is_open = false;
    for (int i = 0; i < planned.rank; i++)
        is_open |= planned.sizes[i] < 0;
    for (int i = 0; is_open && i < e->argument_count; i++) {
        if (e->arguments[i].role != role)
            continue;
        const void *layout = NULL;
        if (e->arguments[i].memory)
            e->library->get_layout(e->arguments[i].memory, &layout);
        struct dnnl_tensor given = read_layout(e->library, layout);
        return given.rank == planned.rank ? given : planned;
    }
    return planned;
}

static void matmul(const struct execution *e, struct operation *operation) {
    struct dnnl_tensor source = as_executed(e, e->source, ROLE_SOURCE);
    struct dnnl_tensor result = as_executed(e, e->destination, ROLE_DESTINATION);
    int rank = result.rank;
    if (source.is_sparse || e->weights.is_sparse || rank < 2)
        blind_spot_warn(&unpriced);
    else
        describe_product(operation, "matmul",
                         (struct product){elements(result, 0, rank - 2), result.sizes[rank - 2],
                                          result.sizes[rank - 1], source.sizes[source.rank - 1]});
}

// dnnl_primitive_execute(primitive, stream, count, arguments)
static enum answer describe_primitive(const struct binding *binding, const struct call_frame *frame,
                                      struct operation *operation) {
    struct dnnl_library *library = library_of(binding->object);
    const void *description = NULL;
    if (library && !library->version)
        find_functions(library);
    if (!library || library->version < 0)
        return cannot_price(&unknown);
    if (!frame_pointer(frame, 0) || library->get_description(frame_pointer(frame, 0), &description))
        return ANSWER_PASS_ON;
    enum primitive_kind kind = dnnl_kind(library, description);
    if (kind == PRIMITIVE_RNN)
        return cannot_price(&unpriced);
    if (kind == PRIMITIVE_OTHER)
        return ANSWER_PASS_ON;

    operation->direction = operation->direction ?: DIRECTION_FORWARD;
    struct execution e = {
        library,
        frame_pointer(frame, 3),
        frame_pointer(frame, 3) ? (int)frame_word(frame, 2) : 0,
        operand_or_gradient(library, description, OPERAND_SOURCE, operation),
        operand_or_gradient(library, description, OPERAND_WEIGHTS, operation),
        operand_or_gradient(library, description, OPERAND_DESTINATION, operation)};
    if (!e.source.rank || !e.weights.rank || !e.destination.rank)
        return ANSWER_PASS_ON;
    if (kind == PRIMITIVE_MATMUL)
        matmul(&e, operation);
    else if (kind == PRIMITIVE_INNER_PRODUCT)
        describe_product(operation, "linear",
                         (struct product){1, e.source.sizes[0], e.destination.sizes[1],
                                          elements(e.source, 1, e.source.rank)});
    else
        convolution(&e, kind == PRIMITIVE_DECONVOLUTION, operation);
    operation->type = e.source.type;
    operation->is_operator = false; // its site is its native caller, even inside PyTorch
    return ANSWER_COUNT;
}

struct gemm {
    const char *routine;
    const char *type;
    uint8_t first_size; // m, n and k follow the options
};

static enum answer describe_gemm(const struct binding *binding, const struct call_frame *frame,
                                 struct operation *operation) {
    const struct gemm *gemm = entry_point_of(binding)->data;
    describe_product(operation, gemm->routine,
                     (struct product){1, (int64_t)frame_word(frame, gemm->first_size),
                                      (int64_t)frame_word(frame, gemm->first_size + 1),
                                      (int64_t)frame_word(frame, gemm->first_size + 2)});
    operation->type = gemm->type;
    operation->is_operator = false; // its site is its native caller, even inside PyTorch
    return ANSWER_COUNT;
}

static const struct gemm f32 = {"sgemm", "float32", 2};
static const struct gemm bf16 = {"gemm_bf16bf16f32", "bfloat16", 2};
static const struct gemm u8 = {"gemm_u8s8s32", "uint8", 3};
static const struct gemm s8 = {"gemm_s8s8s32", "int8", 3};

static const struct entry_point entry_points[] = {
    {"dnnl_primitive_execute", 4, describe_primitive, .failure = FAILS_BY_STATUS},
    {"dnnl_sgemm", 11, describe_gemm, FAILS_BY_STATUS, .data = &f32},
    {"dnnl_gemm_bf16bf16f32", 11, describe_gemm, FAILS_BY_STATUS, .data = &bf16},
    {"dnnl_gemm_u8s8s32", 15, describe_gemm, FAILS_BY_STATUS, .data = &u8},
    {"dnnl_gemm_s8s8s32", 15, describe_gemm, FAILS_BY_STATUS, .data = &s8},
    {"dnnl_threadpool_interop_sgemm", 12, describe_gemm, FAILS_BY_STATUS, .data = &f32},
    {"dnnl_threadpool_interop_gemm_bf16bf16f32", 12, describe_gemm, FAILS_BY_STATUS, .data = &bf16},
    {"dnnl_threadpool_interop_gemm_u8s8s32", 16, describe_gemm, FAILS_BY_STATUS, .data = &u8},
    {"dnnl_threadpool_interop_gemm_s8s8s32", 16, describe_gemm, FAILS_BY_STATUS, .data = &s8},
    {0},
};

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[1] != 'n' || !starts_with(name, "dnnl_"))
        return false;
    struct dnnl_library *library = library_of(object) ?: library_of(NULL);
    if (library && strcmp(name, "dnnl_primitive_execute") == 0) {
        library->object = object;
        object->library_name = "oneDNN";
    }
    if (strstr(name, "partition_execute") || starts_with(name, "dnnl_brgemm_execute") ||
        strstr(name, "interop_primitive_execute"))
        return tripwire_hook(&unpriced, hook);
    return entry_point_claim(entry_points, name, hook);
}

static void note_unloaded(const struct object *object) {
    struct dnnl_library *library = library_of(object);
    if (library)
        memset(library, 0, sizeof *library);
}

const struct backend dnnl_backend = {
    .name = "oneDNN", .initials = "d", .claim = claim, .unloaded = note_unloaded};
