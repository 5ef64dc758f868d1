// Telling the user's own code from the libraries that it calls through.
#pragma once

#include "report/model/profile.h"

// Whether torch.compile wrote the file.
bool is_compiled_graph(const char *file);

bool python_file_is_users(const char *file);
bool place_is_users(const struct place *place);

// The innermost place that is the user's own, or else the direct caller.
struct place user_place(struct list places);
