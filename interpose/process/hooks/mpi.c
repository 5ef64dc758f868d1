// MPICH's launcher answers MPI_Abort() with SIGKILL for every rank, the caller too. So the report
// is written before the launcher hears of it.
#include <errno.h>

#include "interpose/charge/ending.h"
#include "interpose/process/hooks/hooks.h"
#include "interpose/state/run.h"

static void *on_abort(struct binding *binding, struct call_frame *frame) {
    int error = errno;
    run_abort_job((int)frame_word(frame, 1));
    errno = error;
    return binding->real;
}

// Fortran's bindings and profilers call the second name.
const struct system_hook mpi_hooks[] = {
    {"MPI_Abort", on_abort, 2, NULL},
    {"PMPI_Abort", on_abort, 2, NULL},
    {0},
};
