// The loaded CUDA libraries, and the parts of the back end that claim their functions.
#pragma once

#include "interpose/backends/cuda/api.h"
#include "interpose/backends/cuda/cuda.h"

claimer cublas_claim, cudnn_claim, driver_claim;
handler on_lt_matmul;

#define CACHED_LIBRARIES 4

// A program may load two versions of a library, whose handles do not mix.
struct function_cache {
    struct cached_function {
        const struct object *_Atomic asker;
        _Atomic unsigned generation;
        void *_Atomic function;
    } entries[CACHED_LIBRARIES];
};

// From the asker if it has one of that name, and otherwise from another CUDA library; or NULL.
void *cuda_function(struct function_cache *cache, const struct object *asker, const char *name);

#define CUDA_FUNCTION(asker, name) \
    ({ \
        static struct function_cache cache; \
        (NV_##name *)cuda_function(&cache, asker, #name); \
    })

// Calls it, and is true if it is there and succeeds.
#define CUDA_ASK(asker, name, ...) \
    ({ \
        NV_##name *function = CUDA_FUNCTION(asker, name); \
        function &&function(__VA_ARGS__) == 0; \
    })

// Gives the call its device, and the precision that it runs in there.
void gpu_describe(struct call *call, enum precision precision);
