// Rscript does not load its script. It feeds it to R's console a line at a time, and nothing in R
// knows the file's name or the line. So flopspy listens to the console, through the two pointers
// that R offers to front ends.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef int r_reader(const char *prompt, unsigned char *line, int size, int for_history);
typedef void r_busy(int is_busy);

// Before R reads its first line.
void r_console_listen(r_reader **reader, r_busy **busy);

// The script's path, or what stands for one.
const char *r_console_file(void);

// Where the running statement begins. Zero if that is not known.
uint32_t r_console_line(void);

// Whether that statement has a block that goes over several lines.
bool r_console_is_in_block(void);

// Where an earlier statement with that text began, or zero.
uint32_t r_console_line_of(const char *statement);
