// The process's standard error, as it was at the start. A program may close it before it exits,
// and descriptor 2 may by then be one of its own files.
#pragma once

void console_init(void);

// Keeps a copy, in the process that is to write a report.
void console_keep_copy(void);

// A fork must not hold the pipe open after its parent has gone.
void console_drop_copy(void);

// -1 if it is gone.
int console_descriptor(void);

// Writes one line that begins with "flopspy: ".
void console_say(const char *message);

// Lets what the program has printed come before what flopspy prints.
void console_flush_program(void);
