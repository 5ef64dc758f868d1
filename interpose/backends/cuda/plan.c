#include "interpose/backends/cuda/plan.h"

#include "interpose/backend/plans.h"
#include "interpose/backends/cuda/plan_graph.h"
#include "interpose/backends/cuda/types.h"

#define LONGEST_JSON ((int64_t)64 << 20)
#define MAX_NOTES 32

static const struct blind_spot unreadable = {"A cuDNN plan that flopspy cannot read",
                                             "Use cuDNN 9, and the newest flopspy."};

static bool get(const struct object *cudnn, void *descriptor, int what, int type, int64_t room,
                int64_t *count, void *out) {
    return CUDA_ASK(cudnn, cudnnBackendGetAttribute, descriptor, what, type, room, count, out);
}

// A descriptor of that kind, filled in from an attribute of another; or NULL.
static void *part_of(const struct object *cudnn, void *descriptor, int what, int kind) {
    void *part = NULL;
    if (descriptor && CUDA_ASK(cudnn, cudnnBackendCreateDescriptor, kind, &part))
        get(cudnn, descriptor, what, NV_CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(int64_t){0},
            (void *)&part);
    return part;
}

// Tensor cores take FP32 data only in a narrower form.
static enum precision precision_of_float(const struct object *cudnn, void *plan) {
    void *configuration = part_of(cudnn, plan, NV_CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                  NV_CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    void *engine = part_of(cudnn, configuration, NV_CUDNN_ATTR_ENGINECFG_ENGINE,
                           NV_CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    int notes[MAX_NOTES];
    int64_t count = 0;
    enum precision precision = engine && get(cudnn, engine, NV_CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                             NV_CUDNN_TYPE_NUMERICAL_NOTE, MAX_NOTES, &count, notes)
                                   ? PRECISION_FP32
                                   : PRECISION_UNTOLD;
    for (int64_t i = 0; precision != PRECISION_UNTOLD && i < count && i < MAX_NOTES; i++) {
        if (notes[i] == NV_CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)
            precision = PRECISION_16_BIT;
        if (notes[i] == NV_CUDNN_NUMERICAL_NOTE_TENSOR_CORE && precision == PRECISION_FP32)
            precision = PRECISION_TF32;
    }
    void *parts[] = {engine, configuration};
    for (int i = 0; i < 2; i++)
        if (parts[i])
            (void)CUDA_ASK(cudnn, cudnnBackendDestroyDescriptor, parts[i]);
    return precision;
}

static void read_plan(const struct object *cudnn, void *descriptor, struct operation *plan) {
    AUTO_RELEASE struct arena arena = {0};
    const int what = NV_CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    int64_t size = 0;
    char *text = get(cudnn, descriptor, what, NV_CUDNN_TYPE_CHAR, 0, &size, NULL) && size > 0 &&
                         size < LONGEST_JSON
                     ? arena_allocate(&arena, (size_t)size + 2)
                     : NULL;
    const struct json *root =
        text && get(cudnn, descriptor, what, NV_CUDNN_TYPE_CHAR, size + 1, &size, text)
            ? json_parse(&arena, text, strlen(text), &(struct json_error){0})
            : NULL;
    bool is_upper_bound = false;
    bool is_whole = plan_read_graph(root, plan, &is_upper_bound);
    if (is_upper_bound)
        run_warn("upper_bound", "A cuDNN plan has lengths that lie on the GPU, so it is counted at "
                                "its greatest lengths.");
    if (!is_whole)
        blind_spot_warn_for_good(&unreadable);
    if (plan->flops && usual_precision(plan->type) == PRECISION_FP32)
        plan->precision = precision_of_float(cudnn, descriptor);
}

void plan_describe(const struct object *cudnn, void *descriptor, struct operation *operation) {
    if (plan_recall(descriptor, operation))
        return;
    struct operation plan = {0};
    read_plan(cudnn, descriptor, &plan);
    plan_remember(descriptor, &plan);
    if (!plan_recall(descriptor, operation)) // memory has run out
        blind_spot_warn(&unreadable);
}
