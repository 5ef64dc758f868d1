// flopspy report: reads saved profiles, merges them, and writes them in a format.
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/files.h"
#include "report/collect/ranks.h"
#include "report/model/transposes.h"
#include "report/offline/filter.h"
#include "report/offline/load.h"
#include "report/render/formats.h"

static const char usage[] =
    "Usage: flopspy report [options] PROFILE...\n"
    "\n"
    "Shows a saved profile, or the sum of several. - is standard input.\n"
    "\n"
    "  --format FORMAT    text (default), json, csv, html, folded or trace\n"
    "  --group-by WHAT    site (default), routine, shape, function, file, library,\n"
    "                     region, layer, process or kind (dense, FFT or sparse)\n"
    "  --sort ORDER       flops (default), time, calls, rate (slowest first) or name;\n"
    "                     with time, folded stacks are weighed in nanoseconds\n"
    "  --filter KEY=GLOB  keep the calls that match, or with != those that do not. Keys:\n"
    "                     routine, function, file, module, type, kind, direction, device,\n"
    "                     shape, library, region, layer, process. A bare word is searched for\n"
    "  --limit N          list this many rows (default 15 in text)\n"
    "  --all              list every row\n"
    "  --no-source        leave lines of source code out of the HTML\n"
    "  -o, --output FILE  write there, and not to standard output\n"
    "\n"
    "Examples:\n"
    "  flopspy report profile.json --sort time\n"
    "  flopspy report profile.json --format html -o report.html\n"
    "  flopspy report rank*.json --group-by process --filter 'routine=?gemm'\n"
    "  flopspy report profile.json --format folded | flamegraph.pl > flops.svg\n";

#define NAME_OF(name, traits) #name,
#define FORMAT_OF(name, traits) {format_##name, traits},
static const char *const format_names[] = {FORMATS(NAME_OF)};
static const struct {
    formatter *write;
    unsigned traits;
} formats[] = {FORMATS(FORMAT_OF)};
#define FORMAT_COUNT ((int)(sizeof formats / sizeof *formats))

struct request {
    int format;
    const char *output;
    struct list conditions;
    struct format_options options;
    bool has_limit;
};

// Complains and returns -1 if it is none of them.
static int choice(const char *option, const char *text, const char *const *names, int count) {
    char list[100] = "";
    for (int i = 0; i < count; i++) {
        if (strcasecmp(text, names[i]) == 0)
            return i;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s",
                 !i              ? ""
                 : i + 1 < count ? ", "
                                 : " or ",
                 names[i]);
    }
    complain("%s '%s' is not understood. Use %s.", option, text, list);
    return -1;
}

static bool read_option(struct arena *arena, struct request *request, int option) {
    struct format_options *options = &request->options;
    int index = 0;
    flops_t limit = 0;
    switch (option) {
    case 'f':
        return (request->format = choice("--format", optarg, format_names, FORMAT_COUNT)) >= 0;
    case 'g':
        options->grouping = index = choice("--group-by", optarg, grouping_names, GROUPING_COUNT);
        return index >= 0;
    case 's':
        options->order = index = choice("--sort", optarg, order_names, ORDER_COUNT);
        return index >= 0;
    case 'w':
        return filter_add(arena, &request->conditions, optarg) ||
               !complain("--filter '%s' has no key that is known. Use " FILTER_KEYS ".", optarg);
    case 'l':
        if (amount_parse(optarg, &limit) || !limit || limit > INT_MAX)
            return !complain("--limit '%s' is not a number of rows. Write it like 30.", optarg);
        __attribute__((fallthrough));
    case 'a':
        options->most_rows = (size_t)limit;
        return request->has_limit = true;
    case 'n':
        return options->without_source = true;
    default:
        request->output = strcmp(optarg, "-") == 0 ? NULL : optarg;
        return true;
    }
}

static int read_request(struct arena *arena, struct request *request, int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'}, {"group-by", required_argument, NULL, 'g'},
        {"sort", required_argument, NULL, 's'},   {"filter", required_argument, NULL, 'w'},
        {"limit", required_argument, NULL, 'l'},  {"all", no_argument, NULL, 'a'},
        {"no-source", no_argument, NULL, 'n'},    {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    for (int option; (option = next_option(argc, argv, ":o:h", options, usage));) {
        if (!read_option(arena, request, option))
            return EXIT_BAD_USAGE;
    }
    if (optind == argc)
        return complain("there is no profile to report. Write: flopspy report PROFILE");
    unsigned traits = formats[request->format].traits;
    if (traits & FITS_A_SCREEN && !request->has_limit)
        request->options.most_rows = DEFAULT_MOST_ROWS;
    if (!(traits & HAS_GROUPS) && request->options.grouping != BY_SITE)
        return complain("--group-by is for text, json and csv. Leave it out for %s.",
                        format_names[request->format]);
    if (!(traits & HAS_ROWS) && (request->options.most_rows || request->options.order > ORDER_TIME))
        return complain("%s has no rows. Leave --limit and --sort out.",
                        format_names[request->format]);
    request->options.style = style_for(request->output ? -1 : STDOUT_FILENO);
    return 0;
}

// These formats have no place for them.
static void say_warnings(const struct profile *profile) {
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        complain("warning: %s", warning->message);
    }
    if (!profile->complete)
        complain("warning: " INCOMPLETE_RUN);
    else if (profile->exit_status > 0)
        complain("warning: The program ended with exit status %d.", profile->exit_status);
}

static bool is_repeated(struct arena *arena, struct map *seen, const char *path) {
    struct stat status;
    bool is_new = true;
    if (path_status(path, &status) && S_ISREG(status.st_mode))
        map_get(arena, seen, (uint64_t[]){status.st_dev, status.st_ino}, 2 * sizeof(uint64_t), 1,
                &is_new);
    return !is_new;
}

int command_report(int argc, char **argv) {
    struct arena arena = {0};
    struct request request = {0};
    if (read_request(&arena, &request, argc, argv))
        return EXIT_BAD_USAGE;

    unsigned traits = formats[request.format].traits;
    struct profile profile;
    profile_init(&profile, &arena);
    profile.is_merge = argc - optind > 1;
    struct map seen = {0};
    for (int i = optind; i < argc; i++) {
        if (request.output && is_same_file(request.output, argv[i]))
            return complain(
                "-o %s would overwrite a profile that is being read. Name another file.",
                request.output);
        if (is_repeated(&arena, &seen, argv[i]))
            complain("warning: %s is given more than once, and counts each time.", argv[i]);
        size_t events = profile.events.count;
        flops_t calls = profile.total.calls;
        if (read_profile(&profile, argv[i], i == optind))
            return EXIT_BAD_USAGE;
        if (traits & NEEDS_EVENTS && profile.events.count == events && profile.total.calls > calls)
            return complain("%s has no single calls to show. Record them with: flopspy run --trace",
                            argv[i]);
    }
    drop_untold_transposes(&profile);
    profile_finish(&profile);
    if (profile.is_merge) {
        ranks_check(&profile);
        profile_finish_merge(&profile);
    }
    const char *problem =
        request.conditions.count ? filter_apply(&profile, request.conditions) : NULL;
    if (problem)
        return complain("--filter: %s.", problem);
    // The machine may have been measured since the run.
    if (!(traits & IS_A_PROFILE))
        machine_add_measurement(&arena, &profile.machine);
    if (traits & LACKS_WARNINGS)
        say_warnings(&profile);

    const char *dot = strrchr(request.output ?: "", '.');
    if (formats[request.format].write == format_text && dot &&
        (!strcasecmp(dot, ".html") || !strcasecmp(dot, ".csv") || !strcasecmp(dot, ".json")))
        complain("%s gets the text report. For %s, add: --format %s", request.output, dot + 1,
                 dot + 1);

    struct text text = {.arena = &arena};
    formats[request.format].write(&text, &profile, &request.options);
    return write_result(&text, request.output);
}
