// Tripwires on the functions behind the operators of kernels.tbl. They are reached outside a
// counted call only by code that passes the dispatcher by, as AOTInductor's does, or by an operator
// with no row.
#pragma once

#include "interpose/bind/binding.h"

bool unseen_claim(const char *name, struct hook *hook);
