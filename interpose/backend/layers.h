// Describes the layers that several APIs offer, so that they read alike whichever they came
// through. Each fills in an operation's routine, shape and FLOPs.
#pragma once

#include "formulas/layers.h"
#include "interpose/charge/operation.h"

// `passes` is one, or how many gradients are asked for.
void describe_convolution(struct operation *operation, const struct convolution *convolution,
                          int passes);
void describe_product(struct operation *operation, const char *routine, struct product product);
void describe_attention(struct operation *operation, struct attention attention);
void describe_lstm(struct operation *operation, struct lstm lstm);
