// cuBLAS, cuBLASLt, cuSOLVER, cuDNN and the driver's graphs. None is linked: the few functions that
// flopspy calls are taken from the copies that the program has loaded.
#pragma once

#include "formulas/peaks.h"
#include "interpose/bind/bind.h"
#include "interpose/charge/charge.h"

claimer cuda_claim;
void cuda_note_unloaded(const struct object *object);

// Makes a call that the back end has described. It is charged now, or at each launch of the graph
// that `stream` is being captured into.
void gpu_run(struct call *call, enum precision precision, void *stream, struct call_frame *frame);

bool cuda_has_driver(void);

// For a late start. The runtime has then already fetched the driver's functions.
void cuda_warn_if_started(void);
