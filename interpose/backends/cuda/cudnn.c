// cuDNN's classic convolution calls, and the execution of its plans.
#include "interpose/backend/tripwire.h"
#include "interpose/backends/cuda/graph.h"
#include "interpose/backends/cuda/plan.h"
#include "interpose/backends/cuda/types.h"
#include "interpose/backends/torch/torch.h"
#include "interpose/state/run.h"

static const struct blind_spot unpriced = {
    "A cuDNN call that has no formula, such as a recurrent layer,", LOWER_BOUND};
static const struct blind_spot reshaped = {
    "A cuDNN plan that is run with other shapes than it was made for",
    "Its count is that of the original shapes."};

// The positions of its descriptors.
struct classic {
    uint8_t input;
    uint8_t weights;
    uint8_t output;
    uint8_t convolution;
    bool is_backward;
};

struct cudnn_function {
    const char *name;
    handler *handle;
    uint8_t words;
    struct classic classic;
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

static struct gpu_type classic_type(int type) {
    static const char *const names[] = {
        [NV_CUDNN_DATA_FLOAT] = "float32", [NV_CUDNN_DATA_DOUBLE] = "float64",
        [NV_CUDNN_DATA_HALF] = "float16",  [NV_CUDNN_DATA_INT8] = "int8",
        [NV_CUDNN_DATA_INT8x4] = "int8",   [NV_CUDNN_DATA_INT8x32] = "int8",
        [NV_CUDNN_DATA_UINT8] = "uint8",   [NV_CUDNN_DATA_BFLOAT16] = "bfloat16"};
    return gpu_type_named(((size_t)type < sizeof names / sizeof *names ? names[type] : NULL)
                              ?: "other");
}

static void run_on_stream(struct call *call, enum precision precision, struct call_frame *frame) {
    void *stream = NULL;
    (void)CUDA_ASK(call->binding->object, cudnnGetStream, frame_pointer(frame, 0), &stream);
    call->routine = ((const struct cudnn_function *)call->binding->hook.data)->name;
    gpu_run(call, precision, stream, frame);
}

static void *on_convolution(struct binding *binding, struct call_frame *frame) {
    if (thread.nesting.running || !run.chain.depth || !frame_pointer(frame, 0))
        return binding->real;
    const struct classic *at = &((const struct cudnn_function *)binding->hook.data)->classic;
    const struct object *cudnn = binding->object;
    struct cudnn_tensor input;
    struct cudnn_tensor weights;
    struct cudnn_tensor output;
    int data_type = -1;
    int math = NV_CUDNN_FMA_MATH;
    struct call call;
    call_init(&call, binding, FAILS_BY_STATUS);
    if (!read_tensor(cudnn, frame_pointer(frame, at->input), false, &input, &data_type) ||
        !read_tensor(cudnn, frame_pointer(frame, at->output), false, &output, &data_type) ||
        !read_tensor(cudnn, frame_pointer(frame, at->weights), true, &weights, &data_type) ||
        !describe_cudnn_convolution(&call, &input, &weights, &output))
        return binding->real;
    torch_describe_caller(&call, frame->caller);
    call.direction = call.direction ?: at->is_backward ? DIRECTION_BACKWARD : DIRECTION_FORWARD;
    struct gpu_type type = classic_type(data_type);
    call.type = type.name;
    void *convolution = frame_pointer(frame, at->convolution);
    if (type.precision == PRECISION_FP32 && convolution &&
        CUDA_ASK(cudnn, cudnnGetConvolutionMathType, convolution, &math) &&
        math != NV_CUDNN_FMA_MATH)
        type.precision =
            math == NV_CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION ? PRECISION_16_BIT : PRECISION_TF32;
    run_on_stream(&call, type.precision, frame);
    return NULL;
}

// cudnnBackendExecute(handle, plan, variants), and cudnnBackendPopulateCudaGraph(..., graph).
static void *on_plan(struct binding *binding, struct call_frame *frame) {
    if (thread.nesting.running || !run.chain.depth || !frame_pointer(frame, 0) ||
        !frame_pointer(frame, 1))
        return binding->real;
    struct call call;
    call_init(&call, binding, FAILS_BY_STATUS);
    torch_describe_caller(&call, frame->caller);
    enum precision precision = plan_describe(binding->object, frame_pointer(frame, 1), &call);
    if (binding->hook.words == 3) {
        run_on_stream(&call, precision, frame);
        return NULL;
    }
    call.routine = "cudnnBackendExecute";
    call_run_uncounted(binding, frame);
    gpu_describe(&call, precision);
    if (call.flops && !(int)frame->result[0])
        graph_add_call(frame_pointer(frame, 3), &call, frame->caller);
    return NULL;
}

static void *on_destroy(struct binding *binding, struct call_frame *frame) {
    plan_forget(frame_pointer(frame, 0));
    return binding->real;
}

static void *on_set_attribute(struct binding *binding, struct call_frame *frame) {
    if ((int)frame_word(frame, 1) == NV_CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES &&
        (int64_t)frame_word(frame, 3) > 0 && !thread.nesting.running) {
        blind_spot_warn_for_good(&reshaped);
        binding_stand_down(binding);
    }
    return binding->real;
}

static const struct cudnn_function functions[] = {
    {"cudnnConvolutionForward", on_convolution, 13, {2, 4, 11, 6, false}},
    {"cudnnConvolutionBiasActivationForward", on_convolution, 18, {2, 4, 16, 6, false}},
    {"cudnnConvolutionBackwardData", on_convolution, 13, {11, 2, 4, 6, true}},
    {"cudnnConvolutionBackwardFilter", on_convolution, 13, {2, 11, 4, 6, true}},
    {"cudnnBackendExecute", on_plan, 3, {0}},
    {"cudnnBackendPopulateCudaGraph", on_plan, 4, {0}},
    {"cudnnBackendDestroyDescriptor", on_destroy, 1, {0}},
    {"cudnnBackendSetAttribute", on_set_attribute, 5, {0}},
};

static const struct watched_name unpriced_functions[] = {
    {"cudnnRNNForward", &unpriced},    {"cudnnRNNBackward", &unpriced},
    {"cudnnMultiHeadAttn", &unpriced}, {"cudnnFusedOpsExecute", &unpriced},
    {"cudnnCausalConv", &unpriced},    {"cudnnB2BCausalConv", &unpriced},
    {"cudnnGnn", &unpriced},           {0},
};

bool cudnn_claim(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    for (const struct cudnn_function *f = functions; f < functions + sizeof functions / sizeof *f;
         f++) {
        if (strcmp(name, f->name) == 0) {
            *hook = (struct hook){.handle = f->handle,
                                  .data = f,
                                  .words = f->words,
                                  .is_math = f->handle == on_convolution || f->handle == on_plan};
            return true;
        }
    }
    return tripwire_hook(watched_find(unpriced_functions, name), hook);
}
