// The flopspy command. Each subcommand gets the arguments from its own name on.
#pragma once

#include <getopt.h>
#include <signal.h>

#include "base/system.h"
#include "report/model/symbols.h"
#include "settings/settings.h"

int command_run(int argc, char **argv);
int command_audit(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_top(int argc, char **argv);
int command_peak(int argc, char **argv);
int command_budget(int argc, char **argv);
int command_companion(int argc, char **argv);
int command_resolve(int argc, char **argv);

// Writes one line that begins with "flopspy: " on standard error.
void say(const char *message);

// The same, and returns the exit status for bad usage or input.
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);

// getopt_long(), with ":" and "h" among the letters. Returns zero after the last option. It answers
// --help and a bad option itself, and exits.
int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help);

// Through libdw if the build has it, and otherwise from ELF symbols.
resolver resolve_addresses;
