#include "cli/witness.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

// Slurm and systemd signal a job's processes one after another.
#define PATIENCE (20 * MILLISECOND)

_Noreturn static void answer_questions(int socket) {
    prctl(PR_SET_NAME, "signal-witness"); // `pkill flopspy` is meant for the command alone
    send(socket, "", 1, MSG_NOSIGNAL);
    for (int number; recv(socket, &number, sizeof number, 0) == sizeof number;) {
        sigset_t only = only_signal(number);
        bool received = sigtimedwait(&only, NULL, &(struct timespec){0, PATIENCE}) == number;
        send(socket, &received, sizeof received, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct witness witness_start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0)
        answer_questions(ends[1]);
    // If it were killed before it has joined an enclosing run, that run would wait for it.
    if (pid > 0)
        recv(ends[0], &(char){0}, 1, 0);
    return (struct witness){pid, ends[0]};
}

bool witness_received(struct witness witness, int signal) {
    bool received = false;
    if (witness.pid > 0 && send(witness.socket, &signal, sizeof signal, MSG_NOSIGNAL) > 0)
        recv(witness.socket, &received, sizeof received, 0);
    return received;
}

void witness_end(struct witness witness) {
    if (witness.socket >= 0)
        close(witness.socket);
    if (witness.pid > 0 && kill(witness.pid, SIGKILL) == 0)
        waitpid(witness.pid, NULL, 0);
}
