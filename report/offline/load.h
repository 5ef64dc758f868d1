// Reading saved profiles.
#pragma once

#include "report/model/profile.h"

// Adds a saved profile to `profile`, which `is_first` says is still empty. Returns NULL, or what is
// wrong with it, to follow the file's name.
const char *profile_load(struct profile *profile, const struct text *saved, bool is_first);

// After profile_finish(). A merge gets one warning of unseen arithmetic, or none, in place of its
// runs' own.
void profile_finish_merge(struct profile *profile);
