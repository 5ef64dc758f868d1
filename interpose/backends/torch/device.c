#include "interpose/backends/torch/device.h"

#include "interpose/backend/tripwire.h"

// c10::cuda::CUDAStream: a device and a number.
struct torch_stream {
    uint64_t words[2];
};

static struct torch_stream (*get_stream)(int8_t device);
static void *(*unwrap_stream)(const struct torch_stream *stream);

void device_note_cuda(const struct object *library) {
    get_stream = library ? object_function(library, "_ZN3c104cuda20getCurrentCUDAStreamEa") : NULL;
    unwrap_stream = library ? object_function(library, "_ZNK3c104cuda10CUDAStream6streamEv") : NULL;
}

bool device_computes(enum device device) {
    static const struct blind_spot other_device = {"PyTorch on an accelerator other than CUDA",
                                                   "To count the same work, run it on the CPU."};
    if (device > DEVICE_CUDA && device != DEVICE_META)
        blind_spot_warn(&other_device);
    return device == DEVICE_CPU || device == DEVICE_CUDA;
}

void device_place(struct operation *operation, enum device device) {
    if (device != DEVICE_CUDA)
        return;
    operation->is_on_gpu = true;
    if (get_stream && unwrap_stream) {
        struct torch_stream stream = get_stream(-1);
        operation->stream = unwrap_stream(&stream);
    }
}
