// What Open MPI, MPICH, Slurm and torchrun say about this process.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct placement {
    int launcher; // the lower, the further inside: torchrun is often started by Slurm
    uint32_t rank;
    uint32_t world_size;
    uint32_t local_size; // the ranks on this host; zero if not known
};

// False unless this process belongs to one of several ranks.
bool launcher_placement(struct placement *placement);

// The same for all the ranks of one launch on this host, and for no others.
uint64_t launcher_key(const struct placement *placement);

// Each is NULL if it is not known.
const char *launcher_job(void);
const char *launcher_rank(void);
