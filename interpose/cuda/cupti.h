// The device's own time for each site, from CUPTI. It is asked for, never on by default: CUPTI
// slows every launch, and serves one profiler at a time.
#pragma once

#include "interpose/bind/object.h"

// Does nothing unless that was asked for, or after the first time. CUPTI may lie beside `library`.
void device_timing_start(const struct object *library);
