// The modules of a neural network in a profile. A path is a layer under those that called it.
#pragma once

#include "report/model/profile.h"

#define NO_LAYER "(no layer)"

const char *pass_name(enum pass pass);

// A row of the tree that people read. It stands for one path, or for several that are alike.
struct layer_row {
    struct layer_figures figures;
    const struct profile_layer *first;
    const char *label;
    flops_t parameters;
    flops_t runs;
    size_t count;
    struct list paths;
    struct list children;
};

// The outermost rows. With `folds`, numbered siblings that are alike are one row.
struct list layer_rows(const struct profile *profile, bool folds);

// The work that is in no layer.
struct layer_figures figures_outside_layers(const struct profile *profile);
