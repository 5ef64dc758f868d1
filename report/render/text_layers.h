#pragma once

#include "report/render/formats.h"

// The tree of layers, if the profile has any.
void add_layer_tree(struct text *out, const struct profile *profile,
                    const struct format_options *options);
