// The output formats. Each is one file, format_NAME.c.
#pragma once

#include "report/describe.h"

struct format_options {
    bool colour;
    bool budget_message_seen; // it was printed when the budget acted, so it is not repeated
    size_t most_sites;        // in the text report; 0 for all
};

typedef void formatter(struct text *out, const struct profile *profile,
                       const struct format_options *options);

formatter format_text;
formatter format_json;
formatter format_trace;

// In any letter case. NULL if there is none.
formatter *format_named(const char *name);

// What fits one screen.
#define DEFAULT_MOST_SITES 15
