// What `flopspy run` and `flopspy audit` share.
#pragma once

#include "cli/supervisor.h"

// Opens a run for `program`, and supervises the command that starts it. The supervision's chain and
// ledger are filled in here. Returns the exit status.
int run_program(char **program, struct typed_settings *typed, struct supervision supervision);
