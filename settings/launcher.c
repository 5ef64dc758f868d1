#include "settings/launcher.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/scan.h"
#include "base/system.h"

#define MAX_WRAPPERS 32

static const struct launcher {
    const char *rank;
    const char *world_size;
    const char *local_size;
    const char *launch;          // names one launch, on all its hosts
    const char *local_launch[2]; // these help to tell launches apart
} launchers[LAUNCHER_COUNT] = {
    [TORCHRUN] = {"RANK",
                  "WORLD_SIZE",
                  "LOCAL_WORLD_SIZE",
                  "TORCHELASTIC_RUN_ID",
                  {"MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"}},
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK",
                  "OMPI_COMM_WORLD_SIZE",
                  "OMPI_COMM_WORLD_LOCAL_SIZE",
                  "PMIX_NAMESPACE",
                  {"PMIX_SERVER_URI2"}},
    [HYDRA] = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", NULL, {NULL}},
    [SLURM] = {"SLURM_PROCID",
               "SLURM_STEP_NUM_TASKS",
               NULL,
               "SLURM_STEP_ID",
               {"SLURM_JOB_ID", "SLURM_RESTART_COUNT"}},
    [PALS] = {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", "PALS_APID", {NULL}},
};

static const char *variable(const char *name) {
    const char *value = name ? environment_find(environ, name) : NULL;
    return value && *value ? value : NULL;
}

static bool number_in(const char *name, uint32_t *number) {
    const char *text = variable(name);
    uint64_t value = text ? read_decimal(&text) : 0;
    *number = (uint32_t)value;
    return text && !*text && value <= UINT32_MAX;
}

// "2(x3),1" is three nodes with two tasks each, and then one with one.
static uint32_t slurm_local_size(void) {
    const char *list = variable("SLURM_STEP_TASKS_PER_NODE");
    uint32_t node;
    for (bool goes_on = list && number_in("SLURM_NODEID", &node); goes_on;
         goes_on = *list++ == ',') {
        uint32_t tasks = (uint32_t)read_decimal(&list);
        uint32_t nodes = 1;
        if (starts_with(list, "(x")) {
            list += 2;
            nodes = (uint32_t)read_decimal(&list);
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
    if (!number_in(launcher->rank, &placement->rank))
        return false;
    // PALS and srun --mpi=pmi2 set MPICH's variables too, but for this one.
    if (i == HYDRA && !variable(launcher->local_size) &&
        (variable(launchers[SLURM].world_size) || variable(launchers[PALS].rank)))
        return false;
    placement->is_by_hand = i == TORCHRUN && !variable(launcher->launch);
    if (i == SLURM)
        placement->local_size = slurm_local_size();
    else if (!number_in(launcher->local_size, &placement->local_size) && (i == HYDRA || i == PALS))
        number_in("PMI_LOCAL_SIZE", &placement->local_size);
    if (!number_in(launcher->world_size, &placement->world_size))
        placement->world_size = i == PALS ? UNKNOWN_WORLD_SIZE : 0;
    return placement->rank < placement->world_size;
}

static bool place(struct placement *placement, uint32_t fewest_ranks) {
    int i = 0;
    while (i < LAUNCHER_COUNT && !(place_by(i, placement) && placement->world_size >= fewest_ranks))
        i++;
    // Scripts copy another launcher's rank into the variables that PyTorch reads.
    struct placement outer;
    for (int j = OPEN_MPI; i == TORCHRUN && placement->is_by_hand && j < LAUNCHER_COUNT; j++) {
        if (place_by(j, &outer) && outer.rank == placement->rank &&
            (outer.world_size == placement->world_size || outer.world_size == UNKNOWN_WORLD_SIZE))
            *placement = outer;
    }
    return i < LAUNCHER_COUNT;
}

bool launcher_placement(struct placement *placement) {
    return place(placement, 2);
}

bool launcher_any_placement(struct placement *placement) {
    return place(placement, 2) || place(placement, 1);
}

// The launcher's daemon on this host: the nearest ancestor that has no rank.
static uint64_t daemon_key(const struct launcher *launcher) {
    uint64_t start_time = 0;
    pid_t ancestor = getppid();
    for (int i = 0; i < MAX_WRAPPERS; i++) {
        pid_t parent;
        if (!process_describe(ancestor, &start_time, &parent) ||
            !process_started_with(ancestor, launcher->rank, NULL))
            break;
        ancestor = parent;
    }
    return hash_word(hash_word(own_pid_namespace(), (uint64_t)ancestor), start_time);
}

static uint64_t hash_variable(uint64_t key, const char *name) {
    const char *value = variable(name) ?: "";
    return hash_word(key, hash_bytes(value, strlen(value)));
}

uint64_t launcher_variables_key(const struct placement *placement) {
    const struct launcher *launcher = &launchers[placement->launcher];
    uint64_t key = hash_word(placement->world_size, (uint64_t)placement->launcher);
    for (size_t i = 0; i < sizeof launcher->local_launch / sizeof *launcher->local_launch; i++)
        key = hash_variable(key, launcher->local_launch[i]);
    return hash_variable(key, launcher->launch);
}

// torchrun's name and port come again at the next launch.
bool launcher_repeats_itself(const struct placement *placement) {
    return placement->launcher == TORCHRUN ||
           !(launcher_launch(placement) ||
             variable(launchers[placement->launcher].local_launch[0]));
}

uint64_t launcher_key(const struct placement *placement) {
    uint64_t key = launcher_variables_key(placement);
    return launcher_repeats_itself(placement)
               ? hash_word(key, daemon_key(&launchers[placement->launcher]))
               : key;
}

static const char *unless_default(const char *name) {
    return name && strcmp(name, "none") != 0 ? name : NULL;
}

const char *launcher_launch(const struct placement *placement) {
    return unless_default(variable(launchers[placement->launcher].launch));
}

const char *launcher_job(void) {
    static const char *const names[] = {"SLURM_JOB_ID",        "PBS_JOBID",      "LSB_JOBID",
                                        "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "PALS_APID"};
    const char *job = NULL;
    for (size_t i = 0; !job && i < sizeof names / sizeof *names; i++)
        job = unless_default(variable(names[i]));
    return job;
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
