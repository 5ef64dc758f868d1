// Stands in for all that needs a GPU: the driver, CUPTI, and the libraries' compute calls. Each
// definition is checked by the compiler against NVIDIA's own declaration.
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int device_status;
int device_work;

static CUgraph capture;
static CUstream captured;

static CUpti_CallbackFunc on_api;
static CUpti_BuffersCallbackRequestFunc on_request;
static CUpti_BuffersCallbackCompleteFunc on_complete;
static CUpti_ActivityKernel10 kernels[64];
static uint32_t kernel_count;

void device_launch_kernel(const char *name, unsigned nanoseconds, unsigned graph) {
    if (!on_api)
        return;
    CUpti_CallbackData data = {.correlationId = kernel_count + 1};
    on_api(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 0, &data);
    kernels[kernel_count++] =
        (CUpti_ActivityKernel10){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                 .start = 5,
                                 .end = 5 + nanoseconds,
                                 .correlationId = data.correlationId,
                                 .name = name,
                                 .graphId = graph};
}

// Two kernels, of 10 ns in all.
static int compute(CUstream stream) {
    if (!device_status && !(capture && stream == captured)) {
        device_work++;
        device_launch_kernel("split_k", 7, 0);
        device_launch_kernel("reduce", 3, 0);
    }
    return device_status;
}

#define STREAM_OF(pointer) (((struct handle *)(pointer))->stream)

// clang-format off
cublasStatus_t cublasGetStream_v2(cublasHandle_t h, cudaStream_t *stream) { *stream = STREAM_OF(h); return 0; }
cublasStatus_t cublasGetMathMode(cublasHandle_t h, cublasMath_t *mode) { *mode = ((struct handle *)h)->math; return 0; }
cudnnStatus_t cudnnGetStream(cudnnHandle_t h, cudaStream_t *stream) { *stream = STREAM_OF(h); return 0; }

cublasStatus_t cublasLtMatmul(cublasLtHandle_t h, cublasLtMatmulDesc_t o, const void *alpha, const void *a, cublasLtMatrixLayout_t ad,
    const void *b, cublasLtMatrixLayout_t bd, const void *beta, const void *c, cublasLtMatrixLayout_t cd, void *d,
    cublasLtMatrixLayout_t dd, const cublasLtMatmulAlgo_t *algo, void *work, size_t size, cudaStream_t stream) { return compute(stream); }
cublasStatus_t cublasSgemm_v2(cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k, const float *alpha,
    const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc) { return compute(STREAM_OF(h)); }
cublasStatus_t cublasGemmEx(cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k, const void *alpha,
    const void *a, cudaDataType at, int lda, const void *b, cudaDataType bt, int ldb, const void *beta, void *c, cudaDataType ct,
    int ldc, cublasComputeType_t type, cublasGemmAlgo_t algo) { return compute(STREAM_OF(h)); }

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t h, const void *alpha, cudnnTensorDescriptor_t xd, const void *x,
    cudnnFilterDescriptor_t wd, const void *w, cudnnConvolutionDescriptor_t c, cudnnConvolutionFwdAlgo_t algo, void *work,
    size_t size, const void *beta, cudnnTensorDescriptor_t yd, void *y) { return compute(STREAM_OF(h)); }
cudnnStatus_t cudnnConvolutionBiasActivationForward(cudnnHandle_t h, const void *alpha, cudnnTensorDescriptor_t xd, const void *x,
    cudnnFilterDescriptor_t wd, const void *w, cudnnConvolutionDescriptor_t c, cudnnConvolutionFwdAlgo_t algo, void *work,
    size_t size, const void *alpha2, cudnnTensorDescriptor_t zd, const void *z, cudnnTensorDescriptor_t bd, const void *b,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t yd, void *y) { return compute(STREAM_OF(h)); }
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t h, const void *alpha, cudnnFilterDescriptor_t wd, const void *w,
    cudnnTensorDescriptor_t yd, const void *y, cudnnConvolutionDescriptor_t c, cudnnConvolutionBwdDataAlgo_t algo, void *work,
    size_t size, const void *beta, cudnnTensorDescriptor_t xd, void *x) { return compute(STREAM_OF(h)); }
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t h, const void *alpha, cudnnTensorDescriptor_t xd, const void *x,
    cudnnTensorDescriptor_t yd, const void *y, cudnnConvolutionDescriptor_t c, cudnnConvolutionBwdFilterAlgo_t algo, void *work,
    size_t size, const void *beta, cudnnFilterDescriptor_t wd, void *w) { return compute(STREAM_OF(h)); }
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t h, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) { return compute(STREAM_OF(h)); }
cudnnStatus_t cudnnBackendPopulateCudaGraph(cudnnHandle_t h, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack, cudaGraph_t graph) { return 0; }

CUresult cuCtxGetDevice(CUdevice *device) { *device = 0; return 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { snprintf(name, size, "%s", getenv("DEVICE") ?: "NVIDIA H100 80GB HBM3"); return 0; }
CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { *graph = malloc(1); return 0; }
CUresult cuGraphDestroy(CUgraph graph) { free(graph); return 0; }
CUresult cuGraphClone(CUgraph *copy, CUgraph graph) { *copy = malloc(1); return 0; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) { *exec = malloc(1); return 0; }
CUresult cuGraphExecDestroy(CUgraphExec exec) { free(exec); return 0; }
CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) { return device_status; }
CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUgraph child) { return 0; }
CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *what) { return 0; }
CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) { return 0; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) { captured = stream; capture = malloc(1); return 0; }
// clang-format on

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    *graph = device_status ? NULL : capture;
    if (device_status)
        free(capture);
    capture = NULL;
    return device_status;
}

// The driver exports this, though its header no longer declares it.
// it
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **after, size_t *count) {
    *status = capture && stream == captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                            : CU_STREAM_CAPTURE_STATUS_NONE;
    *graph = capture;
    return 0;
}

// What the resolver hands out need not be an export.
static CUresult launch(CUgraphExec exec, CUstream stream) {
    if (!device_status && !(capture && stream == captured)) {
        device_work++;
        device_launch_kernel("in_graph", 40, 1);
    }
    return device_status;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    return launch(exec, stream);
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *result) {
    *function = !strcmp(name, "cuGraphLaunch")                 ? (void *)launch
                : !strcmp(name, "cuGetProcAddress")            ? (void *)cuGetProcAddress
                : !strcmp(name, "cuGraphInstantiateWithFlags") ? (void *)cuGraphInstantiateWithFlags
                                                               : NULL;
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// Enough for cuDNN to compile a plan's kernel, and keep it.
// clang-format off
CUresult cuGetErrorString(CUresult error, const char **text) { *text = "no device"; return 0; }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) { *kernel = ON_DEVICE; return 0; }
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit, void **jit_values, unsigned jit_count,
    CUlibraryOption *options, void **values, unsigned count) { *library = ON_DEVICE; return 0; }

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain) { return 0; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return 0; }
CUptiResult cuptiActivityFlushPeriod(uint32_t time) { return 0; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
    on_request = request; on_complete = complete; return 0; }
// clang-format on

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *data) {
    if (getenv("OTHER_PROFILER"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    on_api = callback;
    return 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    uint8_t *buffer;
    size_t size;
    size_t most;
    on_request(&buffer, &size, &most);
    memcpy(buffer, kernels, sizeof kernels);
    on_complete(NULL, 0, buffer, size, kernel_count * sizeof *kernels);
    return 0;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
    *record = (CUpti_Activity *)(*record ? (uint8_t *)*record + sizeof *kernels : buffer);
    return (uint8_t *)*record < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
