// The log that FLOPSPY_DEBUG turns on, from which a user finds out why a call was not counted.
//
// It is written from inside the program's calls, so it takes no lock, does not call malloc(), and
// keeps errno. Each thing is said of a function only once. When it is off, it costs one test of a
// flag.
#pragma once

#include "interpose/bind/binding.h"

extern bool debug_is_on;

// Calls one of the functions below if the log is on. Otherwise no argument is evaluated.
#define IF_DEBUGGING(call) (__builtin_expect(debug_is_on, false) ? (call) : (void)0)

// Reads the setting, the first time that it is called.
void debug_init(void);

// Says whether the process is counting or asleep, if that has changed.
void debug_state(void);

// What became of a call. The texts follow the function's name, and must be constants.
void debug_call(const struct binding *binding, const char *outcome, const char *detail);

// The call came inside another, or outside any run.
void debug_call_unheeded(const struct binding *binding);

// The rest are only for a scan.
void debug_detour(const struct binding *binding, const char *name, bool is_made);
void debug_object(const struct object *object, const struct elf_file *file);

// Names the functions that the object takes from a math library, and that no back end has claimed.
void debug_imports(const struct object *object);
