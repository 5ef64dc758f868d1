// flopspy run: opens a run, and has its program started with the preload.
#include "cli/run.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"
#include "ledger/records.h"
#include "session/executable.h"
#include "session/opening.h"

// getopt_long() returns this plus the setting.
#define SETTING_OPTION 256

static const char usage[] =
    "Usage: flopspy run [options] -- PROGRAM [ARGUMENT...]\n"
    "\n"
    "Runs a program and all that it starts, counts their FLOPs, and reports at the end.\n"
    "\n"
    "  --budget AMOUNT    FLOPs that the run may spend, such as 2T or 1e12\n"
    "  --action ACTION    when a call does not fit: abort (default), exit[:CODE],\n"
    "                     signal[:NAME] or warn\n"
    "  --grace AMOUNT     with signal or warn, abort after this many more\n"
    "  --store STORE      share the budget through redis[s]://HOST:PORT or file:PATH\n"
    "  --name NAME        the budget's name in the store (default: default)\n"
    "  --store-wait SECS  how long a call waits for a store that is lost (default 60)\n"
    "  --metrics FILE     keep live figures there, for Prometheus's textfile collector\n"
    "  -o, --output FILE  save the JSON profile; %p process id, %h host, %j job, %r rank\n"
    "  --report WHERE     stderr (default), a path, or none\n"
    "  --stacks FROM      which calls get a stack: all, none, or those of at least\n"
    "                     this many FLOPs (default 500K)\n"
    "  --sample HOW       how to look for arithmetic outside counted calls: auto\n"
    "                     (default), perf, ptrace (where perf is denied) or off\n"
    "  --progress         keep the rate and the budget on the terminal's last line\n"
    "  --layers           count PyTorch's work by module, forward and backward\n"
    "  --trace            keep the first 100,000 calls, for report --format trace\n"
    "  --gpu-time         measure each site's time on the GPU, through CUPTI\n"
    "  --gpu-peaks LIST   the GPU's peak FLOPs a second, such as 16-bit=989T,fp32=67T\n"
    "\n"
    "Examples:\n"
    "  flopspy run --budget 2T -o profile.json -- ./app\n"
    "  flopspy run --progress --budget 1P --action exit -- python train.py\n";

static int read_options(int argc, char **argv, struct typed_settings *typed, bool *shows_progress) {
    struct option options[SETTING_COUNT + 3] = {{"progress", no_argument, NULL, 'p'},
                                                {"help", no_argument, NULL, 'h'}};
    for (int i = 0, count = 2; i < SETTING_COUNT; i++)
        if (setting_flag(i))
            options[count++] = (struct option){
                setting_flag(i) + strlen("--"),
                setting_is_switch(i) ? no_argument : required_argument, NULL, SETTING_OPTION + i};
    for (int option; (option = next_option(argc, argv, "+:o:h", options, usage));) {
        if (option == 'p') {
            *shows_progress = is_capable_terminal(STDERR_FILENO);
            continue;
        }
        enum setting setting = option == 'o' ? SETTING_OUTPUT : option - SETTING_OPTION;
        typed->text[setting] = optarg ?: "1";
        typed->from_flag[setting] = true;
    }
    if (optind == argc)
        return complain("there is no program to run. Write: flopspy run [options] -- PROGRAM");
    return 0;
}

static bool find_library(char library[PATH_MAX]) {
    static const char *const folders[] = {".", FLOPSPY_LIBDIR_FROM_BINDIR};
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return false;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char candidate[2 * PATH_MAX];
        snprintf(candidate, sizeof candidate, "%.*s%s/libflopspy.so", (int)(base_name(self) - self),
                 self, folders[i]);
        if (!realpath(candidate, library))
            continue;
        make_preloadable(library);
        return true;
    }
    return false;
}

// Two copies of the library would count every call twice, so any other is dropped.
static void export_preload(struct arena *arena, const char *library) {
    struct text list = {.arena = arena};
    char *others = arena_copy_text(arena, getenv("LD_PRELOAD"));
    for (const char *each; (each = strsep(&others, " :"));)
        if (*each && !starts_with(base_name(each), "libflopspy.so"))
            text_format(&list, "%s:", each);
    text_add(&list, library);
    setenv("LD_PRELOAD", text_string(&list), true);
}

static void export_settings(const struct typed_settings *typed, const struct ledger *ledger) {
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (typed->from_flag[setting])
            setenv(setting_variable(setting), typed->text[setting], true);
    setenv(RUN_VARIABLE, ledger->path, true);
}

int run_program(char **program, struct typed_settings *typed, struct supervision supervision) {
    static struct settings settings;
    struct problem problem;
    if (!settings_parse(typed, &settings, &problem))
        return complain("%s", problem.message);
    char library[PATH_MAX];
    if (!find_library(library))
        return complain("libflopspy.so is neither beside this command nor in its ../lib. Install "
                        "the two together.");

    struct arena arena = {0};
    struct text command = {.arena = &arena};
    for (char **word = program; *word; word++)
        text_add_bytes(&command, *word, strlen(*word) + 1);
    struct run_chain chain = {0};
    struct opening opening = {.settings = &settings,
                              .typed = typed,
                              .command = command.bytes,
                              .command_size = command.length,
                              .say = say,
                              .command_path = realpath("/proc/self/exe", NULL)};
    opening.found = run_chain_find(&chain, true);
    opening.error = errno;
    if (chain.depth)
        run_drop_inherited(&chain, &settings, typed);

    char path[PATH_MAX];
    const char *obstacle = executable_find(program[0], path) ? executable_obstacle(path) : NULL;
    if (obstacle && settings.has_budget)
        return complain("%s %s, so flopspy cannot be loaded into it and the budget cannot be "
                        "enforced. Link it dynamically, or run it without a budget.",
                        program[0], obstacle);

    enum opening_result result = run_open(&chain, &opening, &problem);
    if (result == OPENING_REFUSED)
        return complain("%s", problem.message);
    struct ledger *ledger = result == OPENING_DONE ? run_chain_innermost(&chain) : NULL;
    if (ledger) {
        ledger->supervisor = ledger->first;
        export_preload(&arena, library);
        export_settings(typed, ledger);
    }
    if (ledger && obstacle) {
        struct text warning = {.arena = &arena};
        text_format(&warning,
                    "%s %s, so flopspy cannot be loaded into it and what it computes is "
                    "not counted. Link it dynamically.",
                    program[0], obstacle);
        ledger_warn(ledger, "unseen_program", text_string(&warning));
    }
    supervision.chain = &chain;
    supervision.ledger = ledger;
    return supervise(&supervision);
}

int command_run(int argc, char **argv) {
    struct typed_settings typed;
    settings_from_environment(&typed);
    struct supervision supervision = {0};
    if (read_options(argc, argv, &typed, &supervision.shows_progress))
        return EXIT_BAD_USAGE;
    supervision.command = argv + optind;
    return run_program(argv + optind, &typed, supervision);
}
