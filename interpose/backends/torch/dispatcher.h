// Catches the operators of kernels.tbl, by wrapping their kernels as the dispatcher is given them.
#pragma once

#include "interpose/bind/binding.h"

// For the functions of libtorch_cpu.so.
bool dispatcher_claim(const char *name, struct hook *hook);

// Wraps those that were registered before flopspy was loaded.
void dispatcher_catch_up(void);

// From now on `tell` is told each record_function range's name, and NULL at its end.
void dispatcher_watch_ranges(void (*tell)(const char *name));
