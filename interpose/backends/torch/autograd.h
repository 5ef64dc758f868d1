// Autograd runs a GPU's backward work on threads of its own, which have no Python frames. They are
// given those of the backward() call that they work for.
#pragma once

#include "interpose/bind/binding.h"

bool autograd_claim(const char *name, struct hook *hook);
