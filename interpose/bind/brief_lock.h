// The one lock of this library's own tables that counted calls change. Its holder calls nothing of
// the program's or the loader's, so it never waits for them. A fork's child finds it free, and a
// signal handler of its holder goes straight in, so each change must leave its table usable if it
// is cut short.
#pragma once

// Holds it to the end of the block.
#define HOLD_BRIEF_LOCK() \
    __attribute__((cleanup(brief_unlock), unused)) const unsigned lock_depth = brief_lock()

unsigned brief_lock(void);
void brief_unlock(const unsigned *outer_depth);
void brief_lock_after_fork_in_child(void);
