// cuDNN's classic convolution calls, and the execution of its plans.
#include "interpose/backends/cuda/device.h"
#include "interpose/backends/cuda/plan.h"
#include "interpose/backends/cuda/plan_graph.h"

static const struct blind_spot unpriced = {
    "A cuDNN call that has no formula, such as a recurrent layer,", LOWER_BOUND};
static const struct blind_spot reshaped = {
    "A cuDNN plan that is run with other shapes than it was made for",
    "Its count is that of the original shapes."};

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
