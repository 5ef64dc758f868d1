// What PyTorch computes out of sight: quantized, sparse and prepacked operators, and FFTs. Each
// gets a tripwire, which warns the user when it is called and counts nothing.
#pragma once

#include "interpose/bind/binding.h"

bool unseen_claim(const char *name, struct hook *hook);

// For a PyTorch that is recognised, before its constructors run.
void unseen_arm(bool counts_fused_operators);
