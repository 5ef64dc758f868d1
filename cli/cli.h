// The flopspy command. Each subcommand gets the arguments from its own name on.
#pragma once

#include <getopt.h>
#include <signal.h>

#include "base/system.h"
#include "report/model/symbols.h"
#include "settings/settings.h"

// What reading the options returns, if that is no exit status.
#define GO_ON (-1)

int command_run(int argc, char **argv);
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

// For what getopt_long() returned when it met a bad option, given ":" among its letters.
int complain_of_option(int result, char **argv);

// Through libdw if the build has it, and otherwise from ELF symbols.
resolver resolve_addresses;
