// flopspy report: reads saved profiles, merges them, and writes them in a format.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "report/formats.h"
#include "report/load.h"
#include "report/output.h"

#define LARGEST_PROFILE ((size_t)1 << 30)

static const char usage[] = "Usage: flopspy report [options] PROFILE...\n"
                            "\n"
                            "Shows a saved profile, or the sum of several. - is standard input.\n"
                            "\n"
                            "  --format FORMAT    text (default) or json\n"
                            "  --all              list every site, not only the largest\n"
                            "  -o, --output FILE  write there, and not to standard output\n"
                            "\n"
                            "Example: flopspy report profile.json\n";

static int read_file(struct text *text, const char *path) {
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    struct stat status;
    bool too_large = descriptor_status(file, &status) && (size_t)status.st_size > LARGEST_PROFILE;
    int error = too_large ? EFBIG : text_read(text, file, LARGEST_PROFILE);
    close(file);
    return error;
}

static int load(struct profile *profile, const char *path, bool is_first) {
    struct text saved = {.arena = profile->arena};
    int error = read_file(&saved, path);
    if (error == EFBIG)
        return complain("%s is larger than 1 GiB, which no profile is.", path);
    if (error)
        return complain("cannot read %s: %s. Name a profile saved with flopspy run -o FILE.", path,
                        error_text(error));
    const char *problem = profile_load(profile, &saved, is_first);
    return problem ? complain("%s %s.", path, problem) : 0;
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first;
    struct stat second;
    return path_status(a, &first) && path_status(b, &second) && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int command_report(int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'f'},
        {"output", required_argument, NULL, 'o'},
        {"all", no_argument, NULL, 'a'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    formatter *write = format_text;
    const char *output = NULL;
    struct format_options style = {.most_sites = DEFAULT_MOST_SITES};
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        if (option == 'o')
            output = strcmp(optarg, "-") == 0 ? NULL : optarg;
        else if (option == 'a')
            style.most_sites = 0;
        else if (option != 'f')
            return complain_of_option(option, argv);
        else if (!(write = format_named(optarg)))
            return complain("--format '%s' is not a format. Use text or json.", optarg);
    }
    if (optind == argc)
        return complain("there is no profile to report. Write: flopspy report PROFILE");

    struct arena arena = {0};
    struct profile profile;
    profile_init(&profile, &arena);
    for (int i = optind; i < argc; i++) {
        if (output && is_same_file(output, argv[i]))
            return complain(
                "-o %s would overwrite a profile that is being read. Name another file.", output);
        int status = load(&profile, argv[i], i == optind);
        if (status)
            return status;
    }
    profile_finish(&profile);

    struct text text = {.arena = &arena};
    style.colour = !output && wants_colour(STDOUT_FILENO);
    write(&text, &profile, &style);
    int error = arena.exhausted ? ENOMEM
                : output        ? text_save(&text, output)
                                : text_write(&text, STDOUT_FILENO);
    if (error && error != EPIPE)
        return complain("cannot write %s: %s.", output ?: "the report", error_text(error));
    return 0;
}
