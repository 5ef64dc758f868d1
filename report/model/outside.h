// Arithmetic outside counted calls. It is found in two ways: samples tell the time that it took,
// and an audit tells the FLOPs that it executed. Neither is ever part of the total.
#pragma once

#include "report/model/profile.h"

// Each adds what `more` holds to the place that is like it. Text is not copied.
void profile_add_unseen(struct profile *profile, struct unseen_place more);
void profile_add_audited(struct profile *profile, struct audited_place more);
