// Generated code has no name, so it is named for its likeliest maker.
#pragma once

#include <stdbool.h>

// `has_library` says whether the process has one whose name begins so.
const char *name_of_generated_code(bool (*has_library)(const void *process, const char *name),
                                   const void *process);
