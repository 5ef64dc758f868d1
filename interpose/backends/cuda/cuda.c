// cuBLAS, cuBLASLt, cuSOLVER, cuDNN and the driver's graphs, told apart by their functions' names.
#include "interpose/backends/cuda/device.h"
#include "interpose/backends/cuda/libraries.h"

static const struct blind_spot linked_statically = {"A statically linked cuBLAS, cuSOLVER or cuDNN",
                                                    "Link it dynamically."};

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[1] != 'u')
        return false;
    if (name[2] >= 'A' && name[2] <= 'Z') {
        if (object->is_executable || !driver_claim(name, hook))
            return false;
        cuda_add_library(object, "CUDA driver");
        cuda_driver = object;
        return true;
    }
    const char *library = starts_with(name, "cublasLt")     ? "cuBLASLt"
                          : starts_with(name, "cublas")     ? "cuBLAS"
                          : starts_with(name, "cusolverDn") ? "cuSOLVER"
                          : starts_with(name, "cudnn")      ? "cuDNN"
                                                            : NULL;
    if (!library)
        return false;
    bool claimed = name[2] == 'd' ? cudnn_claim(name, hook) : cublas_claim(name, hook);
    // The functions that tell a handle's stream are then not exported.
    if (object->is_executable) {
        if (claimed && hook->is_math)
            blind_spot_warn_for_good(&linked_statically);
        return false;
    }
    cuda_add_library(object, library);
    return claimed;
}

// The runtime has then already fetched the driver's functions.
static void warn_if_started(void) {
    static const struct blind_spot earlier = {
        "CUDA was started before flopspy was imported. A CUDA graph or a cuDNN plan",
        "Import flopspy first."};
    NV_cuCtxGetDevice *get_device = cuda_driver ? CUDA_FUNCTION(cuda_driver, cuCtxGetDevice) : NULL;
    if (get_device && get_device(&(int){0}) != NV_CUDA_ERROR_NOT_INITIALIZED)
        blind_spot_warn_for_good(&earlier);
}

const struct backend cuda_backend = {.name = "CUDA",
                                     .initials = "c",
                                     .claim = claim,
                                     .unloaded = cuda_note_unloaded,
                                     .started_late = warn_if_started,
                                     .run_on_gpu = device_run};
