// ggml, and so llama.cpp and whisper.cpp. A program builds a graph of tensors and has it computed
// in one call, before which the graph is walked here.
#include "base/hash.h"
#include "interpose/backend/claims.h"
#include "interpose/backends/ggml/nodes.h"
#include "interpose/bind/redirect.h"
#include "interpose/charge/parts.h"

#define MOST_COPIES 4
#define MOST_OPERATIONS 256
#define PROBE_BYTES 65536
#define LONGEST_NAME 64

static const struct blind_spot unknown = {"A ggml that flopspy does not recognise",
                                          "Link it dynamically, and use the newest flopspy."};
static const struct blind_spot accelerated = {
    "ggml on a GPU or another machine",
    "Only its calls to cuBLAS count. To count the same work, run it on the CPU."};
static const struct blind_spot unpriced = {
    "A state-space or other operation of ggml that has no price", LOWER_BOUND};

// A process may hold several, each with its own numbers for the operations.
static struct copy {
    const struct object *_Atomic base; // libggml-base
    _Atomic enum { UNCHECKED, FITS, DIFFERS } state;
    int32_t computed_flag; // of the nodes that run, if this build marks them
    int (*node_count)(const void *graph);
    const struct ggml_tensor *(*node)(const void *graph, int index);
    const char *(*operation_name)(int operation);
    const char *(*tensor_name)(const struct ggml_tensor *tensor);
    const char *(*type_name)(int type);
    const struct node_formula *_Atomic formulas[MOST_OPERATIONS];
} copies[MOST_COPIES];

struct init_parameters {
    size_t size;
    void *memory;
    bool holds_no_data;
};

// Builds one product of odd sizes, and sees whether it is where flopspy would read it.
static bool probe(struct copy *copy) {
    const struct object *base = copy->base;
    void *(*open)(struct init_parameters) = object_function(base, "ggml_init");
    void (*close)(void *) = object_function(base, "ggml_free");
    struct ggml_tensor *(*matrix)(void *, int, int64_t, int64_t) =
        object_function(base, "ggml_new_tensor_2d");
    struct ggml_tensor *(*multiply)(void *, void *, void *) = object_function(base, "ggml_mul_mat");
    void *(*new_graph)(void *, size_t, bool) = object_function(base, "ggml_new_graph_custom");
    void (*add)(void *, void *) = object_function(base, "ggml_build_forward_expand");
    copy->node_count = object_function(base, "ggml_graph_n_nodes");
    copy->node = object_function(base, "ggml_graph_node");
    copy->operation_name = object_function(base, "ggml_op_name");
    copy->tensor_name = object_function(base, "ggml_get_name");
    copy->type_name = object_function(base, "ggml_type_name");
    const char *(*describe)(const void *) = object_function(base, "ggml_op_desc");
    if (!open || !close || !matrix || !multiply || !new_graph || !add || !describe ||
        !copy->node_count || !copy->node || !copy->operation_name || !copy->tensor_name ||
        !copy->type_name)
        return false;
    void *context = open((struct init_parameters){PROBE_BYTES, NULL, true});
    if (!context)
        return false;
    struct ggml_tensor *a = matrix(context, 0, 7, 11), *b = matrix(context, 0, 7, 13);
    struct ggml_tensor *product = multiply(context, a, b);
    add(new_graph(context, 16, false), product);
    bool fits = product->sizes[0] == 11 && product->sizes[1] == 13 && product->sources[0] == a &&
                product->sources[1] == b && !product->type && !a->operation &&
                product->operation > 0 && product->operation < MOST_OPERATIONS &&
                copy->operation_name(product->operation) == describe(product);
    copy->computed_flag = product->flags;
    close(context);
    return fits;
}

static struct copy *copy_of(const struct object *base) {
    for (int i = 0; i < MOST_COPIES; i++)
        if (copies[i].base == base)
            return &copies[i];
    return NULL;
}

// The library that computes may be another than the one that holds the graph's functions.
static struct copy *copy_behind(struct binding *binding) {
    if (binding->hook.state[0])
        return &copies[binding->hook.state[0] - 1];
    struct copy *copy = copy_of(binding->object);
    void *imported = copy ? NULL : import_target(binding->object, "ggml_nelements");
    const struct object *holder = imported ? bind_object_at((uintptr_t)imported) : NULL;
    copy = copy ?: holder ? copy_of(holder) : copies[0].base && !copies[1].base ? copies : NULL;
    binding->hook.state[0] = copy ? (uint8_t)(copy - copies + 1) : 0;
    return copy;
}

static const struct node_formula *formula_of(struct copy *copy, const struct ggml_tensor *node) {
    static const struct node_formula none;
    if (node->operation <= 0 || node->operation >= MOST_OPERATIONS)
        return NULL;
    const struct node_formula *_Atomic *known = &copy->formulas[node->operation];
    const struct node_formula *formula = *known;
    if (!formula)
        *known = formula = node_formula_named(copy->operation_name(node->operation)) ?: &none;
    return formula == &none ? NULL : formula;
}

static const char *type_of(const struct copy *copy, const struct ggml_tensor *tensor) {
    static const char *const names[][2] = {
        {"f32", "float32"}, {"f16", "float16"}, {"bf16", "bfloat16"}};
    const char *name = copy->type_name(tensor->type) ?: "other";
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (*name == *names[i][0] && strcmp(name, names[i][0]) == 0)
            return names[i][1];
    return name;
}

// A layer is best known by its weights. ggml numbers the tensors that were given no name.
static const char *name_of(const struct copy *copy, const struct ggml_tensor *node,
                           const struct ggml_tensor *weights) {
    const struct ggml_tensor *candidates[] = {weights->operation ? node : weights, node};
    for (int i = 0; i < 2; i++) {
        const char *name = copy->tensor_name(candidates[i]);
        if (*name && *name != ' ' && !starts_with(name, "node_") && !starts_with(name, "leaf_"))
            return name;
    }
    return "";
}

// A shape is a format, and is read word by word.
static void add_name(struct operation *operation, const char *name, char *shape) {
    char *start = stpcpy(stpcpy(shape, operation->shape), " name=");
    size_t length = 0;
    for (; length < LONGEST_NAME && name[length] && name[length] != ' '; length++)
        start[length] = (char)(name[length] == '%' || name[length] == '>' ? '_' : name[length]);
    start[length] = '\0';
    operation->name_hash =
        hash_word(hash_bytes(start, length),
                  (uintptr_t)operation->shape ^ (uintptr_t)operation->routine << 20);
    operation->shape = shape;
}

struct walk {
    struct copy *copy;
    const void *graph;
};

static void list_nodes(struct parts *parts, const void *data) {
    const struct walk *walk = data;
    struct copy *copy = walk->copy;
    char shape[2 * LONGEST_NAME + 32];
    for (int i = 0, count = copy->node_count(walk->graph); i < count; i++) {
        const struct ggml_tensor *node = copy->node(walk->graph, i);
        const struct node_formula *formula = formula_of(copy, node);
        if (!formula || (node->flags & copy->computed_flag) != copy->computed_flag)
            continue;
        if (!formula->describe) {
            blind_spot_warn(&unpriced);
            continue;
        }
        struct operation *operation = part_begin(parts);
        operation->routine = formula->routine;
        formula->describe(node, operation);
        const struct ggml_tensor *weights = node->sources[formula->weights];
        const char *name = parts->is_recording ? name_of(copy, node, weights) : "";
        operation->type = parts->is_recording ? type_of(copy, weights) : NULL;
        if (*name)
            add_name(operation, name, shape);
        part_end(parts, 1);
    }
}

static void *compute(struct binding *binding, struct call_frame *frame, const void *graph) {
    int error = errno;
    struct copy *copy = copy_behind(binding);
    if (copy && copy->state == UNCHECKED)
        copy->state = probe(copy) ? FITS : DIFFERS;
    if (!copy || copy->state != FITS)
        blind_spot_warn(&unknown);
    errno = error;
    if (!copy || copy->state != FITS || !graph)
        return binding->real;
    parts_run(binding, frame, "a ggml graph", list_nodes, &(struct walk){copy, graph});
    return NULL;
}

static void *on_compute(struct binding *binding, struct call_frame *frame) {
    return is_unheeded(binding) ? binding->real : compute(binding, frame, frame_pointer(frame, 0));
}

static bool is_on_cpu(const struct object *library, const void *backend) {
    const char *(*name_of_backend)(const void *) = LIBRARY_FUNCTION(library, "ggml_backend_name");
    const char *name = name_of_backend && backend ? name_of_backend(backend) : "";
    return strcmp(name, "CPU") == 0 || strcmp(name, "BLAS") == 0 || strcmp(name, "ZenDNN") == 0;
}

static void *on_backend_compute(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding))
        return binding->real;
    if (is_on_cpu(binding->object, frame_pointer(frame, 0)))
        return compute(binding, frame, frame_pointer(frame, 1));
    blind_spot_warn(&accelerated);
    return binding->real;
}

// Some compilers inline the scheduler's calls of that function, and those for a GPU would go
// unseen.
static void *on_schedule(struct binding *binding, struct call_frame *frame) {
    int (*count)(const void *) =
        LIBRARY_FUNCTION(binding->object, "ggml_backend_sched_get_n_backends");
    void *(*backend)(const void *, int) =
        LIBRARY_FUNCTION(binding->object, "ggml_backend_sched_get_backend");
    const void *scheduler = frame_pointer(frame, 0);
    for (int i = 0; !is_unheeded(binding) && count && backend && scheduler && i < count(scheduler);
         i++)
        if (!is_on_cpu(binding->object, backend(scheduler, i)))
            blind_spot_warn(&accelerated);
    return binding->real;
}

static const struct entry_point entry_points[] = {
    {"ggml_graph_compute", 2, .handle = on_compute},
    {"ggml_backend_graph_compute", 2, .handle = on_backend_compute},
    {"ggml_backend_graph_compute_async", 2, .handle = on_backend_compute},
    {"ggml_backend_sched_graph_compute", 2, .handle = on_schedule},
    {"ggml_backend_sched_graph_compute_async", 2, .handle = on_schedule},
    {0},
};

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[1] != 'g' || !starts_with(name, "ggml_"))
        return false;
    if (strcmp(name, "ggml_graph_n_nodes") == 0 && !object->is_executable && !copy_of(object) &&
        copy_of(NULL))
        copy_of(NULL)->base = object;
    if (!entry_point_claim(entry_points, name, hook))
        return false;
    // A program that has it linked in exports none of the functions that read a graph.
    if (object->is_executable) {
        blind_spot_warn_for_good(&unknown);
        return false;
    }
    object->library_name = "ggml";
    hook->is_math = true;
    return true;
}

static void note_unloaded(const struct object *object) {
    struct copy *copy = copy_of(object);
    if (copy)
        memset(copy, 0, sizeof *copy);
}

const struct backend ggml_backend = {
    .name = "ggml", .initials = "g", .claim = claim, .unloaded = note_unloaded};
