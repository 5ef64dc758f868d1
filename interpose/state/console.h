// Where flopspy's messages go: the process's standard error, as it was at the start.
//
// Programs close it before they exit, and descriptor 2 may by then be one of their own files, so
// the process that is to report keeps a copy. But whoever reads a pipe waits until every copy is
// closed, so the copy is given up when the program lets go of the pipe.
#pragma once

void console_init(void);

// In the process that is to write a report.
void console_keep_copy(void);

// A fork must not hold the pipe open after its parent has gone.
void console_drop_copy(void);

// The program puts `source` in the place of `descriptor`, or closes that if `source` is
// CONSOLE_CLOSED.
#define CONSOLE_CLOSED (-1)
void console_note_change(int descriptor, int source);

// -1 if there is nowhere to write.
int console_descriptor(void);

// Writes one line that begins with "flopspy: ".
void console_say(const char *message);

// Lets what the program has printed come before what flopspy prints.
void console_flush_program(void);
