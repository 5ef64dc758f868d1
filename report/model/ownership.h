// Telling the user's own code from the libraries that it calls through.
#pragma once

#include "report/model/profile.h"

// What stands for the file of code that has none. Python's own name for it is "<string>".
#define COMMAND_FILE "<string>"       // of `python -c` or `Rscript -e`
#define GENERATED_FILE "<generated>"  // any other that exec() was given
#define SOURCELESS_FILE "<no source>" // the user's R, where R kept no source references

// Whether torch.compile wrote the file.
bool is_compiled_graph(const char *file);

bool python_file_is_users(const char *file);
bool place_is_users(const struct place *place);

// Whether R could have told more exact lines, had it kept its source references.
bool lacks_r_source(const struct profile *profile);

// The innermost place that is the user's own, or else the direct caller.
struct place user_place(struct list places);
