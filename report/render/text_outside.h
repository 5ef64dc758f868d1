// What the text report says of arithmetic outside counted calls.
#pragma once

#include "report/render/formats.h"

// Where CPU time went, or the FLOPs that an audit found, as a bar.
void add_outside_summary(struct text *out, const struct profile *profile,
                         const struct style *style);

void add_outside_tables(struct text *out, const struct profile *profile,
                        const struct format_options *options);
