#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/cli.h"
#include "session/opening.h"
#include "settings/command_line.h"

static const char usage[] =
    "flopspy counts the floating-point operations of an unmodified program.\n"
    "\n"
    "Usage:\n"
    "  flopspy run [options] -- PROGRAM...   run a program, count, and report\n"
    "  flopspy audit [options] -- PROGRAM... the same, and find every FLOP it executes\n"
    "  flopspy report [options] PROFILE...   show, merge or export saved profiles\n"
    "  flopspy diff [options] OLD NEW        compare two profiles, or gate on them\n"
    "  flopspy top [options] PID             watch a live run\n"
    "  flopspy peak [options]                measure this machine's limits\n"
    "  flopspy budget [options] ACTION       show, set or reset a shared budget\n"
    "  flopspy --version\n"
    "\n"
    "Examples:\n"
    "  flopspy run -- ./app\n"
    "  flopspy run --budget 2T -o profile.json -- python fit.py\n"
    "  flopspy report profile.json --format html -o report.html\n"
    "  flopspy diff main.json branch.json --fail-above 2%\n"
    "\n"
    "Each command has --help. See also: man flopspy\n";

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", command_run},
    {"audit", command_audit},
    {"report", command_report},
    {"diff", command_diff},
    {"top", command_top},
    {"peak", command_peak},
    {"budget", command_budget},
    {COMPANION_SUBCOMMAND, command_companion},
    {RESOLVE_SUBCOMMAND, command_resolve},
};

void say(const char *message) {
    text_say(message, STDERR_FILENO);
}

int complain(const char *format, ...) {
    char message[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hide_passwords(message);
    say(message);
    return EXIT_BAD_USAGE;
}

int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help) {
    int option = getopt_long(argc, argv, letters, options, NULL);
    char letter[] = {'-', (char)optopt, '\0'};
    if (option == 'h')
        exit(fputs(help, stdout) < 0);
    if (option == ':')
        exit(complain("%s needs a value. See: flopspy %s --help", argv[optind - 1], argv[0]));
    if (option == '?')
        exit(complain("there is no option %s. See: flopspy %s --help",
                      optopt > ' ' && optopt < 0x7f ? letter : argv[optind - 1], argv[0]));
    return option < 0 ? 0 : option;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_BAD_USAGE;
    }
    if (argc == 3 && !strcmp(argv[1], "help")) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        return fputs(usage, stdout) < 0;
    if (!strcmp(argv[1], "--version"))
        return puts("flopspy " FLOPSPY_VERSION) < 0;
    opterr = 0;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return complain("'%s' is not a command. To count a program: flopspy run -- PROGRAM. For the "
                    "rest: flopspy --help",
                    argv[1]);
}
