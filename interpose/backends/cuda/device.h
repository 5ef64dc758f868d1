// Making a call whose work runs on a GPU.
#pragma once

#include "interpose/charge/call.h"

// It is charged now, or at each launch of the graph that its stream is being captured into.
void device_run(struct call *call, struct call_frame *frame);

// For a call that only adds its work to a graph.
void device_run_into_graph(struct call *call, const void *graph, struct call_frame *frame);
