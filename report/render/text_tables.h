// The tables of the text report.
#pragma once

#include "report/render/formats.h"
#include "report/render/table.h"

// These two return whether a row has ABOVE_PEAK_MARK for its rate.

// Of sites, or of whatever the options group by.
bool add_groups(struct text *out, const struct profile *profile,
                const struct format_options *options);

bool add_region_tree(struct text *out, const struct profile *profile,
                     const struct format_options *options);

void add_job_summary(struct text *out, const struct profile *profile);
void add_rank_table(struct text *out, const struct profile *profile,
                    const struct format_options *options);
