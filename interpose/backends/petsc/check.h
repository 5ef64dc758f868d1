// PETSc keeps a count of its own, too late for a budget. It still shows how much was missed.
#pragma once

#include "interpose/backend/backend.h"

// For a function that does its work through others, and may do some by itself.
handler on_composite;

// The same, and then it warns if much has been missed so far.
handler on_composite_then_judge;

// For work that neither of them has counted.
void note_unlogged_work(uint64_t flops);
