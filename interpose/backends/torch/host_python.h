// Runs Python of flopspy's own in the host's interpreter, so that it needs no installed package.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct host_module {
    const char *name;
    const char *source;
    bool is_importable;
    uintptr_t given[6];    // the module reads these as GIVEN
    const char *waits_for; // a module until whose import it is not even compiled, or NULL
};

// With the GIL. when_imported.py runs first, among the same names. Nothing is raised.
void host_python_run(const struct host_module *module);
