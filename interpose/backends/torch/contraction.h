// outer, linalg.vecdot and some of tensordot multiply element by element, and call no product. They
// also run on the stand-ins of tracing and vmap. So it is their multiplication that is counted,
// which only real tensors reach, and with their whole batch.
#pragma once

#include "interpose/bind/binding.h"

// For the functions of at::native, by the rest of their names.
bool contraction_claim(const char *name, struct hook *hook);

// Multiplications go unwatched until the first contraction, since most programs have none.
void contraction_note_loaded(void);

// A handler for the kernel of one. A product inside it is counted as ever.
void *contraction_run(struct binding *binding, struct call_frame *frame, const char *routine);

// For tensors that hold no data, whose multiplication only Python sees.
bool contraction_take(void);
