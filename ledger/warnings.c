#include "ledger/warnings.h"

#include <string.h>

static const struct {
    const char *code;
    enum warning_effect effect;
} warnings[] = {
    {"audit_gap", TOTAL_IS_WHOLE},
    {"detail_lost", TOTAL_IS_WHOLE},
    {"no_gpu_time", TOTAL_IS_WHOLE},
    {"several_jobs", TOTAL_IS_WHOLE},
    {"store_lost", TOTAL_IS_WHOLE},
    {"unknown_layers", TOTAL_IS_WHOLE},
    {"unknown_python", TOTAL_IS_WHOLE},
    {"unknown_r", TOTAL_IS_WHOLE},
    {"blind_spot", TOTAL_MAY_DIFFER},
    {"detached", TOTAL_MAY_DIFFER},
    {"dlmopen", TOTAL_MAY_DIFFER},
    {"filtered", TOTAL_MAY_DIFFER},
    {"hidden_blas", TOTAL_MAY_DIFFER},
    {"lower_bound", TOTAL_MAY_DIFFER},
    {"misuse", TOTAL_MAY_DIFFER},
    {"no_calls", TOTAL_MAY_DIFFER},
    {"paused", TOTAL_MAY_DIFFER},
    {"sandboxed", TOTAL_MAY_DIFFER},
    {"unbound", TOTAL_MAY_DIFFER},
    {"unknown_abi", TOTAL_MAY_DIFFER},
    {"unseen_arithmetic", TOTAL_MAY_DIFFER},
    {"unseen_pool", TOTAL_MAY_DIFFER},
    {"unseen_program", TOTAL_MAY_DIFFER},
    {"upper_bound", TOTAL_MAY_DIFFER},
    {"duplicate_ranks", TOTAL_IS_CUT_SHORT},
    {"missing_ranks", TOTAL_IS_CUT_SHORT},
    {"overflow", TOTAL_IS_CUT_SHORT},
    {"still_running", TOTAL_IS_CUT_SHORT},
    {"unknown_shapes", TOTAL_IS_CUT_SHORT},
};

enum warning_effect warning_effect(const char *code) {
    for (size_t i = 0; i < sizeof warnings / sizeof *warnings; i++)
        if (strcmp(warnings[i].code, code) == 0)
            return warnings[i].effect;
    return WARNING_UNKNOWN;
}
