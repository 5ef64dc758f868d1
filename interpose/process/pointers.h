// The library's variables and tables hold thousands of pointers. For the loader to fill them in
// takes a tenth of the start of a small tool, so layout.ld hides them from it. Until
// pointers_fill_in() has run, no initial value that is a pointer may be used, unless its variable
// is marked READY_AT_LOAD.
#pragma once

void pointers_fill_in(void);
