#include <errno.h>

#include "interpose/backend/tripwire.h"
#include "interpose/backends/cuda/cupti.h"
#include "interpose/backends/cuda/graph.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/types.h"
#include "interpose/bind/brief_lock.h"

#define MAX_LIBRARIES 64
#define MAX_DEVICES 64

static const struct object *_Atomic libraries[MAX_LIBRARIES];
static const struct object *_Atomic driver;
static _Atomic unsigned generation = 1; // changes whenever one of them comes or goes

static const struct blind_spot linked_statically = {"A statically linked cuBLAS, cuSOLVER or cuDNN",
                                                    "Link it dynamically."};

static void add_library(struct object *object, const char *name) {
    for (int i = 0; !object->library_name && i < MAX_LIBRARIES; i++) {
        if (!libraries[i]) {
            libraries[i] = object;
            object->library_name = name;
            precision_read_environment();
            generation++;
        }
    }
}

void cuda_note_unloaded(const struct object *object) {
    for (int i = 0; object->library_name && i < MAX_LIBRARIES; i++) {
        if (libraries[i] == object) {
            libraries[i] = NULL;
            generation++;
        }
    }
    if (driver == object)
        driver = NULL;
}

bool cuda_claim(struct object *object, const char *name, struct hook *hook) {
    if (name[0] != 'c' || name[1] != 'u')
        return false;
    if (name[2] >= 'A' && name[2] <= 'Z') {
        if (object->is_executable || !driver_claim(object, name, hook))
            return false;
        add_library(object, "CUDA driver");
        driver = object;
        return true;
    }
    const char *library = starts_with(name, "cublasLt")     ? "cuBLASLt"
                          : starts_with(name, "cublas")     ? "cuBLAS"
                          : starts_with(name, "cusolverDn") ? "cuSOLVER"
                          : starts_with(name, "cudnn")      ? "cuDNN"
                                                            : NULL;
    if (!library)
        return false;
    bool claimed =
        name[2] == 'd' ? cudnn_claim(object, name, hook) : cublas_claim(object, name, hook);
    // The functions that tell a handle's stream are then not exported.
    if (object->is_executable) {
        if (claimed && hook->is_math)
            blind_spot_warn_for_good(&linked_statically);
        return false;
    }
    add_library(object, library);
    return claimed;
}

// One that was unloaded stays in the list until the next scan.
static void *function_if_loaded(const struct object *library, const char *name) {
    return library && bind_object_at(library->start) == library ? object_function(library, name)
                                                                : NULL;
}

static void remember(struct function_cache *cache, const struct object *asker, void *function,
                     unsigned found_in) {
    brief_lock();
    for (int i = 0; i < CACHED_LIBRARIES; i++) {
        struct cached_function *entry = &cache->entries[i];
        if (entry->generation < found_in) {
            entry->asker = asker;
            entry->function = function;
            entry->generation = found_in;
            break;
        }
    }
    brief_unlock();
}

void *cuda_function(struct function_cache *cache, const struct object *asker, const char *name) {
    unsigned now = generation;
    for (int i = 0; i < CACHED_LIBRARIES; i++) {
        const struct cached_function *entry = &cache->entries[i];
        if (entry->generation == now && entry->asker == asker)
            return entry->function;
    }
    void *function = function_if_loaded(asker, name);
    for (int i = 0; !function && i < MAX_LIBRARIES; i++)
        function = function_if_loaded(libraries[i], name);
    remember(cache, asker, function, now);
    return function;
}

bool cuda_has_driver(void) {
    return driver;
}

void cuda_warn_if_started(void) {
    static const struct blind_spot earlier = {
        "CUDA was started before flopspy was imported. A CUDA graph or a cuDNN plan",
        "Import flopspy first."};
    NV_cuCtxGetDevice *get_device = driver ? CUDA_FUNCTION(driver, cuCtxGetDevice) : NULL;
    if (get_device && get_device(&(int){0}) != NV_CUDA_ERROR_NOT_INITIALIZED)
        blind_spot_warn_for_good(&earlier);
}

// Creates no context.
static const char *current_device(void) {
    static char names[MAX_DEVICES][64];
    static _Atomic bool is_known[MAX_DEVICES];
    int device = -1;
    if (!driver || !CUDA_ASK(driver, cuCtxGetDevice, &device) || device < 0 ||
        device >= MAX_DEVICES)
        return "GPU";
    // Two threads may write the same name at once.
    if (!is_known[device] &&
        CUDA_ASK(driver, cuDeviceGetName, names[device], sizeof *names - 1, device))
        is_known[device] = true;
    return is_known[device] ? names[device] : "GPU";
}

void gpu_describe(struct call *call, enum precision precision) {
    call->device = current_device();
    call->precision = precision_allowed(call->device, precision);
    call->bulk = call->flops;
}

void gpu_run(struct call *call, enum precision precision, void *stream, struct call_frame *frame) {
    if (!call->flops) {
        call_run_uncounted(call->binding, frame);
        return;
    }
    int error = errno;
    gpu_describe(call, precision);
    void *graph = graph_being_captured(stream);
    device_timing_prepare(call->binding->object);
    if (!graph)
        device_timing_start();
    errno = error;
    if (!graph) {
        call_run(call, frame);
        return;
    }
    call_run_uncounted(call->binding, frame);
    if (call->failure != FAILS_BY_STATUS || !(int)frame->result[0])
        graph_add_call(graph, call, frame->caller);
}
