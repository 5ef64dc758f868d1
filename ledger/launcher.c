#include "ledger/launcher.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "ledger/hash.h"
#include "ledger/settings.h"
#include "ledger/system.h"

#define MAX_WRAPPERS 32

static const struct launcher {
    const char *rank;
    const char *world_size;
    const char *local_size;
    const char *launch[3]; // together they name one launch, if the first is set
} launchers[] = {
    {"RANK",
     "WORLD_SIZE",
     "LOCAL_WORLD_SIZE",
     {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "PMIX_SERVER_URI2"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {NULL}},
    {"SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     NULL,
     {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};
enum { TORCHRUN, OPEN_MPI, HYDRA, SLURM, LAUNCHER_COUNT };

static const char *variable(const char *name) {
    const char *value = name ? environment_find(environ, name) : NULL;
    return value && *value ? value : NULL;
}

static uint32_t read_number(const char **text) {
    uint32_t number = 0;
    for (; **text >= '0' && **text <= '9' && number < UINT32_MAX / 10; ++*text)
        number = number * 10 + (uint32_t)(**text - '0');
    return number;
}

static bool number_in(const char *name, uint32_t *number) {
    const char *text = variable(name);
    *number = text ? read_number(&text) : 0;
    return text && !*text;
}

// "2(x3),1" is three nodes with two tasks each, and then one with one.
static uint32_t slurm_local_size(void) {
    const char *list = variable("SLURM_STEP_TASKS_PER_NODE");
    uint32_t node;
    for (bool goes_on = list && number_in("SLURM_NODEID", &node); goes_on;
         goes_on = *list++ == ',') {
        uint32_t tasks = read_number(&list);
        uint32_t nodes = 1;
        if (starts_with(list, "(x")) {
            list += 2;
            nodes = read_number(&list);
            list += *list == ')';
        }
        if (node < nodes)
            return tasks;
        node -= nodes;
    }
    return 0;
}

static bool place_by(int i, struct placement *placement) {
    const struct launcher *launcher = &launchers[i];
    *placement = (struct placement){.launcher = i};
    // srun --mpi=pmi2 sets MPICH's variables too, but for this one.
    if (i == HYDRA && !variable(launcher->local_size) && variable(launchers[SLURM].world_size))
        return false;
    if (i == SLURM)
        placement->local_size = slurm_local_size();
    else
        number_in(launcher->local_size, &placement->local_size);
    return number_in(launcher->rank, &placement->rank) &&
           number_in(launcher->world_size, &placement->world_size) && placement->world_size >= 2 &&
           placement->rank < placement->world_size;
}

bool launcher_placement(struct placement *placement) {
    int i = 0;
    while (i < LAUNCHER_COUNT && !place_by(i, placement))
        i++;
    // Scripts copy another launcher's rank into the variables that PyTorch reads.
    struct placement outer;
    for (int j = OPEN_MPI; i == TORCHRUN && j < LAUNCHER_COUNT; j++) {
        if (!variable("TORCHELASTIC_RUN_ID") && place_by(j, &outer) &&
            outer.rank == placement->rank && outer.world_size == placement->world_size) {
            *placement = outer;
            break;
        }
    }
    return i < LAUNCHER_COUNT;
}

static bool started_with(pid_t pid, const char *name) {
    char block[2048];
    char wanted[40] = "";
    size_t length = 1 + (size_t)snprintf(wanted + 1, sizeof wanted - 1, "%s=", name);
    snprintf(block, sizeof block, "/proc/%d/environ", pid);
    int file = open(block, O_RDONLY | O_CLOEXEC);
    size_t matched = 1;
    for (ssize_t size;
         file >= 0 && matched < length && (size = read(file, block, sizeof block)) > 0;)
        for (ssize_t i = 0; i < size && matched < length; i++)
            matched = block[i] == wanted[matched] ? matched + 1 : !block[i];
    if (file >= 0)
        close(file);
    return matched == length;
}

// The launcher's daemon on this host: the nearest ancestor that has no rank.
static uint64_t daemon_key(const struct launcher *launcher) {
    uint64_t start_time = 0;
    pid_t ancestor = getppid();
    for (int i = 0; i < MAX_WRAPPERS; i++) {
        pid_t parent;
        if (!process_describe(ancestor, &start_time, &parent) ||
            !started_with(ancestor, launcher->rank))
            break;
        ancestor = parent;
    }
    return hash_word(hash_word(own_pid_namespace(), (uint64_t)ancestor), start_time);
}

uint64_t launcher_key(const struct placement *placement) {
    const struct launcher *launcher = &launchers[placement->launcher];
    uint64_t key = hash_word(placement->world_size, (uint64_t)placement->launcher);
    for (size_t i = 0; i < sizeof launcher->launch / sizeof *launcher->launch; i++) {
        const char *value = variable(launcher->launch[i]) ?: "";
        key = hash_word(key, hash_bytes(value, strlen(value)));
    }
    // torchrun's port comes again at the next launch.
    if (!variable(launcher->launch[0]) || placement->launcher == TORCHRUN)
        key = hash_word(key, daemon_key(launcher));
    return key;
}

const char *launcher_job(void) {
    const char *run = variable("TORCHELASTIC_RUN_ID");
    return variable("SLURM_JOB_ID") ?: variable("PBS_JOBID") ?: variable("LSB_JOBID")
           ?: (run && strcmp(run, "none") != 0 ? run : NULL) ?: variable("PMIX_NAMESPACE");
}

const char *launcher_rank(void) {
    struct placement placement;
    if (launcher_placement(&placement))
        return variable(launchers[placement.launcher].rank);
    const char *rank = NULL;
    for (int i = 0; !rank && i < LAUNCHER_COUNT; i++)
        rank = variable(launchers[i].rank);
    return rank;
}
