// Ending a program, workers included, when the budget refuses one of its calls.
#pragma once

#include <stdbool.h>

// Claims the stop for the calling thread. `index` is the run whose budget refused. If another
// thread has claimed it, this waits for that one to end the process.
void stop_begin(int index);

// Writes the reports that are due and ends the program.
_Noreturn void stop_finish(int index);

// Ends this process if its program has been stopped.
void stop_if_program_stopped(void);
