// What MPI, Slurm and torchrun tell a process about its job. Each is NULL outside such a job.
#pragma once

const char *launcher_job(void);
const char *launcher_rank(void);
const char *launcher_world_size(void);
