// Describes the layers that several APIs offer, so that they read alike whichever they came
// through. Each fills in a call's routine, shape and FLOPs.
#pragma once

#include "formulas/layers.h"
#include "interpose/charge/charge.h"

// `passes` is one, or how many gradients are asked for.
void describe_convolution(struct call *call, const struct convolution *convolution, int passes);
void describe_product(struct call *call, const char *routine, struct product product);
void describe_attention(struct call *call, struct attention attention);
void describe_lstm(struct call *call, struct lstm lstm);

// Makes a call so described, which counts unless it has no work.
void layer_run(struct call *call, struct call_frame *frame);
