// cuDNN's classic convolution calls, and the execution of its plans.
#include "interpose/backend/claims.h"
#include "interpose/backend/plans.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/plan_graph.h"
#include "interpose/backends/cuda/types.h"

#define LONGEST_JSON ((int64_t)64 << 20)
#define MAX_NOTES 32

static const struct blind_spot unpriced = {
    "A cuDNN call that has no formula, such as a recurrent layer,", LOWER_BOUND};
static const struct blind_spot reshaped = {
    "A cuDNN plan that is run with other shapes than it was made for",
    "Its count is that of the original shapes."};
static const struct blind_spot unreadable = {"A cuDNN plan that flopspy cannot read",
                                             "Use cuDNN 9, and the newest flopspy."};

// The positions of a classic call's descriptors. That of the convolution is always the same.
#define WORD_CONVOLUTION 6
struct classic {
    uint8_t input;
    uint8_t weights;
    uint8_t output;
    bool is_backward;
};

static bool read_tensor(const struct object *cudnn, void *descriptor, bool is_filter,
                        struct cudnn_tensor *tensor, int *type) {
    int sizes[MAX_TENSOR_RANK];
    int unused[MAX_TENSOR_RANK];
    if (!descriptor || !(is_filter ? CUDA_ASK(cudnn, cudnnGetFilterNdDescriptor, descriptor,
                                              MAX_TENSOR_RANK, type, unused, &tensor->rank, sizes)
                                   : CUDA_ASK(cudnn, cudnnGetTensorNdDescriptor, descriptor,
                                              MAX_TENSOR_RANK, type, &tensor->rank, sizes, unused)))
        return false;
    for (int i = 0; i < tensor->rank && i < MAX_TENSOR_RANK; i++)
        tensor->sizes[i] = sizes[i];
    return true;
}

static const char *classic_type(int type) {
    static const char *const names[] = {
        [NV_CUDNN_DATA_FLOAT] = "float32", [NV_CUDNN_DATA_DOUBLE] = "float64",
        [NV_CUDNN_DATA_HALF] = "float16",  [NV_CUDNN_DATA_INT8] = "int8",
        [NV_CUDNN_DATA_INT8x4] = "int8",   [NV_CUDNN_DATA_INT8x32] = "int8",
        [NV_CUDNN_DATA_UINT8] = "uint8",   [NV_CUDNN_DATA_BFLOAT16] = "bfloat16"};
    return ((size_t)type < sizeof names / sizeof *names ? names[type] : NULL) ?: "other";
}

static enum answer count_on_stream(const struct binding *binding, const struct call_frame *frame,
                                   struct operation *operation) {
    (void)CUDA_ASK(binding->object, cudnnGetStream, frame_pointer(frame, 0), &operation->stream);
    operation->routine = entry_point_of(binding)->name;
    operation->is_on_gpu = true;
    return ANSWER_COUNT;
}

static enum answer describe_classic(const struct binding *binding, const struct call_frame *frame,
                                    struct operation *operation) {
    if (!frame_pointer(frame, 0))
        return ANSWER_PASS_ON;
    const struct classic *at = entry_point_of(binding)->data;
    const struct object *cudnn = binding->object;
    struct cudnn_tensor input;
    struct cudnn_tensor weights;
    struct cudnn_tensor output;
    int data_type = -1;
    int math = NV_CUDNN_FMA_MATH;
    if (!read_tensor(cudnn, frame_pointer(frame, at->input), false, &input, &data_type) ||
        !read_tensor(cudnn, frame_pointer(frame, at->output), false, &output, &data_type) ||
        !read_tensor(cudnn, frame_pointer(frame, at->weights), true, &weights, &data_type) ||
        !describe_cudnn_convolution(operation, &input, &weights, &output))
        return ANSWER_PASS_ON;
    operation->direction = operation->direction
                               ?: at->is_backward ? DIRECTION_BACKWARD
                                                  : DIRECTION_FORWARD;
    operation->type = classic_type(data_type);
    void *convolution = frame_pointer(frame, WORD_CONVOLUTION);
    if (data_type == NV_CUDNN_DATA_FLOAT && convolution &&
        CUDA_ASK(cudnn, cudnnGetConvolutionMathType, convolution, &math) &&
        math != NV_CUDNN_FMA_MATH)
        operation->precision =
            math == NV_CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ? PRECISION_16_BIT : PRECISION_TF32;
    return count_on_stream(binding, frame, operation);
}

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

// A plan's operations can be read only as JSON, which takes up to milliseconds, so it is read once.
static void plan_describe(const struct object *cudnn, void *descriptor,
                          struct operation *operation) {
    if (plan_recall(descriptor, operation))
        return;
    struct operation plan = {0};
    read_plan(cudnn, descriptor, &plan);
    plan_remember(descriptor, &plan);
    if (!plan_recall(descriptor, operation)) // memory has run out
        blind_spot_warn(&unreadable);
}

// cudnnBackendExecute(handle, plan, variants)
static enum answer describe_execution(const struct binding *binding, const struct call_frame *frame,
                                      struct operation *operation) {
    if (!frame_pointer(frame, 0) || !frame_pointer(frame, 1))
        return ANSWER_PASS_ON;
    plan_describe(binding->object, frame_pointer(frame, 1), operation);
    return count_on_stream(binding, frame, operation);
}

// cudnnBackendPopulateCudaGraph(handle, plan, variants, graph)
static void *on_populate(struct binding *binding, struct call_frame *frame) {
    if (is_unheeded(binding) || !frame_pointer(frame, 0) || !frame_pointer(frame, 1))
        return binding->real;
    struct call call;
    call_init(&call, binding);
    framework_describe_caller(&call.operation, frame->caller);
    plan_describe(binding->object, frame_pointer(frame, 1), &call.operation);
    call.operation.routine = "cudnnBackendExecute";
    call.operation.failure = FAILS_BY_STATUS;
    device_run_into_graph(&call, frame_pointer(frame, 3), frame);
    return NULL;
}

static void *on_set_attribute(struct binding *binding, struct call_frame *frame) {
    if ((int)frame_word(frame, 1) == NV_CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES &&
        (int64_t)frame_word(frame, 3) > 0 && !thread.nesting.running) {
        blind_spot_warn_for_good(&reshaped);
        binding_stand_down(binding);
    }
    return binding->real;
}

static const struct classic forward = {.input = 2, .weights = 4, .output = 11};
static const struct classic fused = {.input = 2, .weights = 4, .output = 16};
static const struct classic for_data = {
    .input = 11, .weights = 2, .output = 4, .is_backward = true};
static const struct classic for_filter = {
    .input = 2, .weights = 11, .output = 4, .is_backward = true};

static const struct entry_point entry_points[] = {
    {"cudnnConvolutionForward", 13, describe_classic, FAILS_BY_STATUS, .data = &forward},
    {"cudnnConvolutionBiasActivationForward", 18, describe_classic, FAILS_BY_STATUS,
     .data = &fused},
    {"cudnnConvolutionBackwardData", 13, describe_classic, FAILS_BY_STATUS, .data = &for_data},
    {"cudnnConvolutionBackwardFilter", 13, describe_classic, FAILS_BY_STATUS, .data = &for_filter},
    {"cudnnBackendExecute", 3, describe_execution, .failure = FAILS_BY_STATUS},
    {.name = "cudnnBackendPopulateCudaGraph", .words = 4, .handle = on_populate},
    {.name = "cudnnBackendDestroyDescriptor", .words = 1, .plan = PLAN_FORGET},
    {.name = "cudnnBackendSetAttribute", .words = 5, .handle = on_set_attribute},
    {0},
};

static const struct watched_name unpriced_functions[] = {
    {"cudnnRNNForward", &unpriced},    {"cudnnRNNBackward", &unpriced},
    {"cudnnMultiHeadAttn", &unpriced}, {"cudnnFusedOpsExecute", &unpriced},
    {"cudnnCausalConv", &unpriced},    {"cudnnB2BCausalConv", &unpriced},
    {"cudnnGnn", &unpriced},           {0},
};

bool cudnn_claim(const char *name, struct hook *hook) {
    return entry_point_claim(entry_points, name, hook) ||
           tripwire_hook(watched_find(unpriced_functions, name), hook);
}
