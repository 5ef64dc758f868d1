// The hosts of a job often share a folder, and may all be given one name for their profiles.
#pragma once

#include "base/text.h"
#include "report/model/profile.h"

// Saves the profile of some of a job's ranks at *path. If that holds other ranks of the job, the
// name gets this one's lowest rank, and *path is changed. Returns an errno, or zero.
int part_save(const struct text *json, const struct profile_job *job, const char **path);
