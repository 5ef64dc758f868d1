// The ranks of a job, in one profile or across those of its hosts.
#pragma once

#include "ledger/ledger.h"
#include "report/model/profile.h"

// Once the profile's sites and machine are known.
void ranks_collect(struct profile *profile, const struct ledger *ledger);

// For profiles that were merged: warns of ranks that are missing, or present twice.
void ranks_check(struct profile *profile);

// Only then can they be compared.
bool ranks_are_of_one_launch(const struct profile_job *job);

// "ranks 0-3, 8 of 16"
void ranks_describe(struct text *text, const struct profile *profile);
