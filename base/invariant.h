// What the code relies on. Debug and sanitizer builds check it, and abort. The builds that users
// get compile none of it, since flopspy must never be what ends their program.
#pragma once

#ifdef FLOPSPY_CHECK_INVARIANTS
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif
