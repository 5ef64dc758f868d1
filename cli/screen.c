#include "cli/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/output.h"
#include "base/system.h"

#define USUAL_ROWS 24

static struct termios before;
static bool has_keyboard;
static volatile sig_atomic_t latest_signal;

static void note_signal(int number) {
    if (number != SIGWINCH)
        latest_signal = number;
}

static void put(const char *sequence) {
    fputs(sequence, stdout);
    fflush(stdout);
}

void screen_open(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    has_keyboard = tcgetattr(STDIN_FILENO, &before) == 0;
    if (has_keyboard) {
        struct termios keys = before;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    put("\033[?1049h\033[?25l");
}

void screen_close(void) {
    put("\033[?25h\033[?1049l");
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
}

int screen_rows(void) {
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_ROWS;
}

void screen_show(struct arena *arena, const char *lines) {
    struct text out = {.arena = arena};
    for (int row = 1, rows = screen_rows(); row <= rows; row++) {
        int length = (int)strcspn(lines, "\n");
        text_format(&out, "\033[%d;1H\033[K%.*s", row, length, lines);
        lines += length + (lines[length] == '\n');
    }
    text_write(&out, STDOUT_FILENO);
}

int screen_wait(uint64_t nanoseconds) {
    struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    char key = 0;
    if (!latest_signal && poll(&keyboard, 1, (int)(nanoseconds / MILLISECOND)) > 0 &&
        read(STDIN_FILENO, &key, 1) != 1)
        return 'q';
    if (latest_signal == SIGTSTP) {
        latest_signal = 0;
        screen_close();
        raise(SIGSTOP);
        screen_open();
    }
    return latest_signal ? 'q' : key;
}
