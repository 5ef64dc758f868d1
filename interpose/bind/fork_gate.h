// Keeps fork() out of the moments when flopspy holds a lock of the loader or of libunwind. A child
// would inherit that lock with no thread to release it, and hang at its next dlopen().
#pragma once

// These nest.
void fork_gate_enter(void);
void fork_gate_leave(void);

void fork_gate_close(void);
void fork_gate_open_in_parent(void);
void fork_gate_open_in_child(void);
