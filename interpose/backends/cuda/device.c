#include "interpose/backends/cuda/device.h"

#include <errno.h>

#include "interpose/backends/cuda/cupti.h"
#include "interpose/backends/cuda/graph.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/types.h"

#define MAX_DEVICES 64

// Creates no context.
static const char *current_device(void) {
    static char names[MAX_DEVICES][64];
    static _Atomic bool is_known[MAX_DEVICES];
    int device = -1;
    if (!cuda_driver || !CUDA_ASK(cuda_driver, cuCtxGetDevice, &device) || device < 0 ||
        device >= MAX_DEVICES)
        return "GPU";
    // Two threads may write the same name at once.
    if (!is_known[device] &&
        CUDA_ASK(cuda_driver, cuDeviceGetName, names[device], sizeof *names - 1, device))
        is_known[device] = true;
    return is_known[device] ? names[device] : "GPU";
}

static void place_on_device(struct operation *operation) {
    if (operation->precision == PRECISION_OTHER && operation->type)
        operation->precision = usual_precision(operation->type);
    else if (operation->precision == PRECISION_UNTOLD)
        operation->precision = PRECISION_OTHER;
    operation->device = current_device();
    operation->precision = precision_allowed(operation->device, operation->precision);
}

void device_run_into_graph(struct call *call, const void *graph, struct call_frame *frame) {
    call_run_uncounted(call->binding, frame);
    KEEP_ERRNO();
    place_on_device(&call->operation);
    if (call->operation.flops &&
        (call->operation.failure != FAILS_BY_STATUS || !(int)frame->result[0]))
        graph_add_call(graph, call, frame->caller);
}

void device_run(struct call *call, struct call_frame *frame) {
    int error = errno;
    void *graph = graph_being_captured(call->operation.stream);
    device_timing_prepare(call->binding->object);
    if (!graph) {
        place_on_device(&call->operation);
        device_timing_start();
    }
    errno = error;
    if (graph)
        device_run_into_graph(call, graph, frame);
    else
        call_run(call, frame);
}
