// The output formats. Each is one file, format_NAME.c.
#pragma once

#include "report/model/describe.h"
#include "report/model/groups.h"
#include "report/render/terminal.h"

struct format_options {
    struct style style; // of the text report
    enum grouping grouping;
    enum order order;
    size_t most_rows;         // zero for all
    bool budget_message_seen; // it was printed when the budget acted, so it is not repeated
    bool without_source;
};

typedef void formatter(struct text *out, const struct profile *profile,
                       const struct format_options *options);

formatter format_text, format_json, format_csv, format_html, format_folded, format_trace;

// What fits one screen.
#define DEFAULT_MOST_ROWS 15

#define INCOMPLETE_RUN "The run was stopped or killed. This is what it had done until then."
