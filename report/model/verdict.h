// Whether what ran outside counted calls is enough to make the total misleading.
#pragma once

#include "report/model/profile.h"

#define UNSEEN_ARITHMETIC "unseen_arithmetic"

// For a finished profile. Puts that warning first, or takes it away, by what the audit shows, or
// else the samples.
void profile_judge_unseen(struct profile *profile);
