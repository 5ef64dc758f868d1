// Files and lines need libdw, which has no place in the host. So the library asks the flopspy
// command beside it, and falls back on ELF symbols.
#pragma once

#include "report/model/symbols.h"

resolver resolve_through_command;

// For a process that may no longer start a program.
void resolve_without_command(void);
