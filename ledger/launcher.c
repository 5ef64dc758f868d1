#include "ledger/launcher.h"

#include <unistd.h>

#include "ledger/settings.h"

// Innermost launcher first: torchrun and mpirun are often started by Slurm.
static const struct {
    const char *rank;
    const char *world_size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static const char *variable(const char *name) {
    const char *value = environment_find(environ, name);
    return value && *value ? value : NULL;
}

const char *launcher_job(void) {
    return variable("SLURM_JOB_ID")   ?: variable("PBS_JOBID") ?: variable("LSB_JOBID")
           ?: variable("TORCHELASTIC_RUN_ID") ?: variable("PMIX_NAMESPACE");
}

const char *launcher_rank(void) {
    const char *rank = NULL;
    for (size_t i = 0; !rank && i < sizeof launchers / sizeof *launchers; i++)
        rank = variable(launchers[i].rank);
    return rank;
}

const char *launcher_world_size(void) {
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++)
        if (variable(launchers[i].rank))
            return variable(launchers[i].world_size);
    return NULL;
}
