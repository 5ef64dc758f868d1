// The codes of warnings, and what each says of a total. docs/limits.md gives causes and remedies.
#pragma once

enum warning_effect {
    WARNING_UNKNOWN,    // a later release's code
    TOTAL_IS_WHOLE,     // as far as this warning goes
    TOTAL_MAY_DIFFER,   // from the work done, but alike in each run, so runs can be compared
    TOTAL_IS_CUT_SHORT, // or is otherwise not that of one whole run
};

enum warning_effect warning_effect(const char *code);
