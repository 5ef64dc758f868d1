// Arithmetic outside counted calls. It is found in two ways: samples tell the time that it took,
// and an audit tells the FLOPs that it executed. Neither is ever part of the total.
#pragma once

#include "report/model/profile.h"

// Each adds what `more` holds to the place that is like it. Text is not copied. A place with no
// line stands for its whole function, and one with no function either for its module.
void profile_add_unseen(struct profile *profile, struct unseen_place more);
void profile_add_audited(struct profile *profile, struct audited_place more);

// The largest places, and the others added up by module, so that the sums stay what they are.
struct list unseen_places_to_save(const struct profile *profile);
struct list audited_places_to_save(const struct profile *profile);

// The CPU time of the runs that were sampled. It is never less than the samples stand for.
uint64_t sampled_cpu_nanoseconds(const struct profile *profile);

// The total of the runs that were audited, before any filter.
flops_t audited_counted_flops(const struct profile *profile);

// The same place, with the name that a function of Cython has in its source.
struct place plainly_named(struct place place);

// Under Valgrind times say nothing of the program, and rates and hints are made from them.
void profile_forget_times(struct profile *profile);
