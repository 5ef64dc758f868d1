// What Open MPI, MPICH, Slurm, Cray's PALS and torchrun say about this process.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// PALS does not always tell.
#define UNKNOWN_WORLD_SIZE UINT32_MAX

// The earlier, the further inside: torchrun is often started by Slurm. Slurm sets the variables of
// PALS too, on Cray's machines.
enum launcher_kind { TORCHRUN, OPEN_MPI, HYDRA, SLURM, PALS, LAUNCHER_COUNT };

struct placement {
    int launcher;
    uint32_t rank;
    uint32_t world_size;
    uint32_t local_size; // the ranks on this host; zero if not known
    bool is_by_hand;     // PyTorch's variables were set by a script, and not by torchrun
};

// False unless this process belongs to one of several ranks.
bool launcher_placement(struct placement *placement);

// The same, but a launch of a single rank will do if there is no other.
bool launcher_any_placement(struct placement *placement);

// What the variables say of the launch, on this host.
uint64_t launcher_variables_key(const struct placement *placement);

// Whether the next launch may say the same, so that only its daemon tells it apart.
bool launcher_repeats_itself(const struct placement *placement);

// The same for all the ranks of one launch on this host, and for no others.
uint64_t launcher_key(const struct placement *placement);

// Each is NULL if it is not known. A launch has its name on all its hosts.
const char *launcher_launch(const struct placement *placement);
const char *launcher_job(void);
const char *launcher_rank(void);
