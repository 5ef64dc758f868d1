// Keeps fork() out of the moments when flopspy holds the loader's lock to scan new objects. A
// child would inherit that lock with no thread to release it, and hang at its next dlopen().
#pragma once

// These nest.
void fork_gate_enter(void);
void fork_gate_leave(void);

void fork_gate_close(void);
void fork_gate_open_in_parent(void);
void fork_gate_open_in_child(void);
