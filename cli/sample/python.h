// The line of Python that a sampled thread is at, read from outside its process.
#pragma once

#include "cli/sample/sample.h"
#include "cli/sample/target.h"

// The user's innermost frame, or one with no function if that is not known. A thread that runs no
// Python, such as one of OpenMP's, is taken to work for the last that was seen to.
struct frame_key python_line_of(struct target *target, struct ledger *ledger, struct thread_id id,
                                const struct sample *sample);
