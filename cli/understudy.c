#include "cli/understudy.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "report/publish/publish.h"
#include "session/job.h"

#define POLL (10 * MILLISECOND)

// It keeps only the streams that the report may need.
static void step_aside(const struct run_chain *chain, int pipe) {
    setsid();
    prctl(PR_SET_NAME, "run-understudy");
    dup2(pipe, STDIN_FILENO);
    close_descriptors_from(STDERR_FILENO + 1);
    for (int i = 0; i < chain->depth - 1; i++)
        members_mark_as_helper(chain->ledgers[i]);
}

static void stand_in(struct ledger *ledger, struct process_id command, struct process_id program) {
    while (process_is_alive(command) || process_is_alive(program))
        sleep_for(POLL);
    if (ledger->is_job && !job_claim_report(ledger))
        return;
    struct ending ending = {.exit_status = ledger->first_failure ?: 128 + SIGKILL,
                            .killed = true,
                            .console = STDERR_FILENO};
    publish(ledger, ending, resolve_addresses);
    ledger->ended = true;
    ledger_remove_if_unused(ledger);
}

struct understudy understudy_start(const struct run_chain *chain, pid_t program) {
    struct placement placement;
    int ends[2];
    if (!launcher_any_placement(&placement) || pipe2(ends, O_CLOEXEC) != 0)
        return (struct understudy){-1, -1};
    struct process_id command = own_process_id();
    struct process_id child = {.pid = program, .pid_namespace = command.pid_namespace};
    process_describe(program, &child.start_time, &(pid_t){0});
    pid_t pid = fork();
    close(ends[pid == 0 ? 1 : 0]);
    if (pid != 0)
        return (struct understudy){pid, ends[1]};
    step_aside(chain, ends[0]);
    if (read(STDIN_FILENO, &(char){0}, 1) == 0)
        stand_in(run_chain_innermost(chain), command, child);
    _exit(0);
}

void understudy_dismiss(struct understudy understudy) {
    if (understudy.pid > 0 && write(understudy.pipe, "", 1) == 1)
        waitpid(understudy.pid, NULL, 0);
    if (understudy.pipe >= 0)
        close(understudy.pipe);
}
