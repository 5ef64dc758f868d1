// The output formats. Each is one file, format_NAME.c, and one row of the table below.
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

enum format_trait {
    HAS_ROWS = 1,       // so it takes --limit and every --sort
    HAS_GROUPS = 2,     // so it takes --group-by
    FITS_A_SCREEN = 4,  // unless it is asked for more rows
    LACKS_WARNINGS = 8, // so they go to standard error
    NEEDS_EVENTS = 16,  // which --trace records
    IS_A_PROFILE = 32,  // so nothing is added that was measured since the run
};

// The first is the default.
#define FORMATS(ROW) \
    ROW(text, HAS_ROWS | HAS_GROUPS | FITS_A_SCREEN) \
    ROW(json, HAS_ROWS | HAS_GROUPS | IS_A_PROFILE) \
    ROW(csv, HAS_ROWS | HAS_GROUPS | LACKS_WARNINGS) \
    ROW(html, HAS_ROWS) \
    ROW(folded, LACKS_WARNINGS) \
    ROW(trace, NEEDS_EVENTS)

#define DECLARE_FORMATTER(name, traits) formatter format_##name;
FORMATS(DECLARE_FORMATTER)

// What fits one screen.
#define DEFAULT_MOST_ROWS 15

#define INCOMPLETE_RUN "The run was stopped or killed. This is what it had done until then."
