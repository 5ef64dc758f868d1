// The one lock of this library's own tables that counted calls change. Its holder calls nothing of
// the program's or the loader's, so it never waits for them. A fork's child finds it free, and a
// signal handler of its holder goes straight in, so each change must leave its table usable if it
// is cut short.
#pragma once

void brief_lock(void);
void brief_unlock(void);
void brief_lock_after_fork_in_child(void);
