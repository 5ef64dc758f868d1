#include "settings/settings.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/hash.h"
#include "base/system.h"
#include "settings/destination.h"

#define SHOWN_VALUE_LENGTH 200

static const struct {
    const char *name;
    int number;
} signals[] = {
    {"HUP", SIGHUP},     {"INT", SIGINT},   {"QUIT", SIGQUIT},     {"ILL", SIGILL},
    {"TRAP", SIGTRAP},   {"ABRT", SIGABRT}, {"BUS", SIGBUS},       {"FPE", SIGFPE},
    {"KILL", SIGKILL},   {"USR1", SIGUSR1}, {"SEGV", SIGSEGV},     {"USR2", SIGUSR2},
    {"PIPE", SIGPIPE},   {"ALRM", SIGALRM}, {"TERM", SIGTERM},     {"CHLD", SIGCHLD},
    {"CONT", SIGCONT},   {"STOP", SIGSTOP}, {"TSTP", SIGTSTP},     {"URG", SIGURG},
    {"XCPU", SIGXCPU},   {"XFSZ", SIGXFSZ}, {"VTALRM", SIGVTALRM}, {"PROF", SIGPROF},
    {"WINCH", SIGWINCH}, {"IO", SIGIO},     {"PWR", SIGPWR},       {"SYS", SIGSYS},
};
#define SIGNAL_COUNT (sizeof signals / sizeof *signals)

const char *signal_name(int number) {
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        if (signals[i].number == number)
            return signals[i].name;
    return NULL;
}

const char *action_name(enum action action) {
    static const char *const names[] = {"abort", "exit", "signal", "warn"};
    return names[action];
}

const char *sample_method_name(enum sample_method method) {
    static const char *const names[] = {"auto", "perf", "ptrace", "off"};
    return names[method];
}

// What follows `prefix` in `text`, in any letter case and any locale, or NULL.
static const char *after(const char *text, const char *prefix) {
    for (; *prefix; text++, prefix++)
        if (*text != *prefix && !(*prefix >= 'A' && (*text ^ 0x20) == *prefix))
            return NULL;
    return text;
}

static bool is_word(const char *text, const char *word) {
    const char *rest = after(text, word);
    return rest && !*rest;
}

// The number that `text` is, if that is at most `most`, or -1.
static int small_number(const char *text, int most) {
    int number = *text ? 0 : -1;
    for (; *text; text++)
        if (*text < '0' || *text > '9' || (number = number * 10 + (*text - '0')) > most)
            return -1;
    return number;
}

static int signal_number(const char *text) {
    const char *name = after(text, "SIG") ?: text;
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        if (is_word(name, signals[i].name))
            return signals[i].number;
    return small_number(text, NSIG - 1);
}

// Each parser returns NULL, or what is wrong and a form that works.

static const char *parse_budget(const char *text, struct settings *settings) {
    settings->has_budget = settings->has_own_limit = true;
    return amount_parse(text, &settings->budget);
}

static const char *parse_grace(const char *text, struct settings *settings) {
    settings->has_grace = true;
    return amount_parse(text, &settings->grace);
}

static const char *parse_action(const char *text, struct settings *settings) {
    for (enum action action = ACTION_ABORT; action <= ACTION_WARN; action++) {
        const char *rest = after(text, action_name(action));
        if (!rest)
            continue;
        settings->action = action;
        if (!*rest)
            return NULL;
        if (*rest == ':' && action == ACTION_EXIT) {
            settings->exit_code = small_number(rest + 1, 255);
            return settings->exit_code >= 0
                       ? NULL
                       : "has no exit status from 0 to 255. Write it like exit:3";
        }
        if (*rest == ':' && action == ACTION_SIGNAL) {
            settings->signal = signal_number(rest + 1);
            return settings->signal > 0 ? NULL : "names no signal. Write it like signal:TERM";
        }
    }
    return "is not an action. Use abort, exit, exit:CODE, signal, signal:NAME or warn";
}

static const char *parse_output(const char *text, struct settings *settings) {
    return destination_pattern(text, settings->output_pattern);
}

static const char *parse_report(const char *text, struct settings *settings) {
    if (is_word(text, "stderr") || is_word(text, "none")) {
        settings->report = is_word(text, "none") ? REPORT_NONE : REPORT_STDERR;
        return NULL;
    }
    settings->report = REPORT_FILE;
    return destination_pattern(text, settings->report_pattern);
}

static const char *parse_stacks(const char *text, struct settings *settings) {
    if (is_word(text, "all") || is_word(text, "none")) {
        settings->stacks_from = is_word(text, "all") ? 0 : FLOPS_MAX;
        return NULL;
    }
    if (amount_parse(text, &settings->stacks_from))
        return "is not understood. Use all, none, or the least FLOPs of a call that gets a stack, "
               "like 10K";
    return NULL;
}

static const char *parse_truth(const char *text, bool *truth) {
    static const char words[][6] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (is_word(text, words[i])) {
            *truth = i % 2;
            return NULL;
        }
    }
    return "is not understood. Use 1 or 0";
}

static const char *parse_sample(const char *text, struct settings *settings) {
    for (settings->sample = SAMPLE_AUTO; settings->sample <= SAMPLE_OFF; settings->sample++)
        if (is_word(text, sample_method_name(settings->sample)))
            return NULL;
    bool is_on = false;
    const char *problem = parse_truth(text, &is_on);
    settings->sample = is_on ? SAMPLE_AUTO : SAMPLE_OFF;
    return problem ? "is not a way to sample. Use auto, perf, ptrace or off" : NULL;
}

static const char *parse_torch_compile(const char *text, struct settings *settings) {
    bool is_on = true;
    const char *problem = parse_truth(text, &is_on);
    settings->leaves_compiler = !is_on;
    return problem;
}

static const char *parse_store(const char *text, struct settings *settings) {
    settings->has_budget = true;
    memcpy(settings->store_name, "default", sizeof "default");
    return store_address_parse(text, &settings->store);
}

static const char *parse_name(const char *text, struct settings *settings) {
    size_t length = 0;
    while ((unsigned char)text[length] >= ' ' && text[length] != 0x7f)
        length++;
    if (text[length] || length >= sizeof settings->store_name)
        return "is not a name. Use one line of up to 63 bytes";
    if (!settings->store_name[0])
        return "names a budget in a store. Add --store, or set FLOPSPY_STORE";
    memcpy(settings->store_name, text, length + 1);
    return NULL;
}

static const char *parse_store_wait(const char *text, struct settings *settings) {
    char number[32];
    size_t length = (size_t)snprintf(number, sizeof number, "%.31s", text);
    flops_t wait;
    strip_suffix(number, &length, "s");
    number[length] = '\0';
    if (amount_parse_scaled(number, 9, &wait) || wait < SECOND || wait > 86400 * SECOND)
        return "is not a number of seconds from 1 to 86400. Write it like 60";
    settings->store_wait = (uint64_t)wait;
    return NULL;
}

static const char *parse_metrics(const char *text, struct settings *settings) {
    return destination_pattern(text, settings->metrics_pattern);
}

// Anything slower was meant to have a prefix.
#define SLOWEST_PEAK 1000000000

static const char *parse_gpu_peaks(const char *text, struct settings *settings) {
    static const char *const names[PEAK_COUNT] = {"fp64", "fp32", "tf32", "16-bit",
                                                  "fp8",  "int8", "fp4"};
    static const char problem[] =
        "is not a list of peaks in FLOPs a second. Write it like 16-bit=989T,fp32=67T. "
        "The precisions are fp64, fp32, tf32, 16-bit, fp8, int8 and fp4";
    char copy[256];
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return problem;
    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        char *name = strsep(&value, "=");
        name += strspn(name, " ");
        name[strcspn(name, " ")] = '\0';
        int i = 0;
        while (i < PEAK_COUNT && !is_word(name, names[i]))
            i++;
        flops_t peak;
        if (i == PEAK_COUNT || !value || amount_parse(value, &peak) || peak < SLOWEST_PEAK ||
            peak > UINT64_MAX)
            return problem;
        settings->gpu_peaks[i] = (uint64_t)peak;
    }
    return NULL;
}

static const struct {
    const char *variable;
    const char *flag;
    const char *(*parse)(const char *text, struct settings *settings);
    size_t truth; // in place of a parser: where a switch is kept
} table[SETTING_COUNT] READY_AT_LOAD = {
    [SETTING_BUDGET] = {"FLOP_BUDGET", "--budget", .parse = parse_budget},
    [SETTING_ACTION] = {"FLOP_BUDGET_ACTION", "--action", .parse = parse_action},
    [SETTING_GRACE] = {"FLOP_BUDGET_GRACE", "--grace", .parse = parse_grace},
    [SETTING_OUTPUT] = {"FLOPSPY_OUTPUT", "--output", .parse = parse_output},
    [SETTING_REPORT] = {"FLOPSPY_REPORT", "--report", .parse = parse_report},
    [SETTING_STACKS] = {"FLOPSPY_STACKS", "--stacks", .parse = parse_stacks},
    [SETTING_QUIET] = {"FLOPSPY_QUIET", NULL, .truth = offsetof(struct settings, quiet)},
    [SETTING_GPU_TIME] = {"FLOPSPY_GPU_TIME", "--gpu-time",
                          .truth = offsetof(struct settings, gpu_time)},
    [SETTING_GPU_PEAKS] = {"FLOPSPY_GPU_PEAKS", "--gpu-peaks", .parse = parse_gpu_peaks},
    [SETTING_TRACE] = {"FLOPSPY_TRACE", "--trace", .truth = offsetof(struct settings, trace)},
    [SETTING_STORE] = {"FLOPSPY_STORE", "--store", .parse = parse_store},
    [SETTING_NAME] = {"FLOPSPY_NAME", "--name", .parse = parse_name},
    [SETTING_STORE_WAIT] = {"FLOPSPY_STORE_WAIT", "--store-wait", .parse = parse_store_wait},
    [SETTING_METRICS] = {"FLOPSPY_METRICS", "--metrics", .parse = parse_metrics},
    [SETTING_DEBUG] = {"FLOPSPY_DEBUG", NULL, .truth = offsetof(struct settings, debug)},
    [SETTING_SAMPLE] = {"FLOPSPY_SAMPLE", "--sample", .parse = parse_sample},
    [SETTING_TORCH_COMPILE] = {"FLOPSPY_TORCH_COMPILE", NULL, .parse = parse_torch_compile},
    [SETTING_LAYERS] = {"FLOPSPY_LAYERS", "--layers", .truth = offsetof(struct settings, layers)},
};

const char *setting_variable(enum setting setting) {
    return table[setting].variable;
}

const char *setting_flag(enum setting setting) {
    return table[setting].flag;
}

bool setting_is_switch(enum setting setting) {
    return !table[setting].parse;
}

void settings_from_environment(struct typed_settings *typed) {
    *typed = (struct typed_settings){0};
    for (int i = 0; i < SETTING_COUNT; i++)
        typed->text[i] = environment_find(environ, table[i].variable);
}

// Drops the spaces, quotes and carriage returns that job scripts and .env files leave on a value.
static bool trim(const char *text, char trimmed[PATH_MAX]) {
    static const char spaces[] = " \t\r\n";
    size_t length = strlen(text);
    for (;;) {
        for (; length && strchr(spaces, *text); length--)
            text++;
        while (length && strchr(spaces, text[length - 1]))
            length--;
        if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
            break;
        text++;
        length -= 2;
    }
    if (length >= PATH_MAX)
        return false;
    memcpy(trimmed, text, length);
    trimmed[length] = '\0';
    return true;
}

bool settings_turn_on(enum setting setting) {
    const char *text = environment_find(environ, table[setting].variable);
    char trimmed[PATH_MAX];
    bool is_on = false;
    return text && trim(text, trimmed) && !parse_truth(trimmed, &is_on) && is_on;
}

static bool complain(const struct typed_settings *typed, enum setting setting, const char *why,
                     struct problem *problem) {
    const char *text = typed->text[setting];
    // It may hold a password.
    if (setting == SETTING_STORE && strpbrk(text, "@?"))
        text = "...";
    bool flag = typed->from_flag[setting];
    char shown[SHOWN_VALUE_LENGTH + 1];
    size_t length = 0;
    for (; text[length] && length < SHOWN_VALUE_LENGTH; length++)
        shown[length] = (char)((unsigned char)text[length] < ' ' ? ' ' : text[length]);
    shown[length] = '\0';
    snprintf(problem->message, sizeof problem->message, "%s%s'%s%s'%s%s%s %s.",
             flag ? table[setting].flag : table[setting].variable, flag ? " " : "=", shown,
             text[length] ? "..." : "", flag ? " (" : "", flag ? table[setting].variable : "",
             flag ? ")" : "", why);
    return false;
}

bool settings_parse(const struct typed_settings *typed, struct settings *settings,
                    struct problem *problem) {
    memset(settings, 0, sizeof *settings);
    settings->stacks_from = BIG_CALL_FLOPS;
    settings->exit_code = EXIT_OVER_BUDGET;
    settings->signal = SIGUSR1;
    settings->store_wait = 60 * SECOND;
    bool parsed = true;
    // Goes on past a problem, because the quiet mode decides whether it is mentioned.
    for (enum setting i = 0; i < SETTING_COUNT; i++) {
        char text[PATH_MAX] = "";
        const char *why = NULL;
        if (typed->text[i] && !trim(typed->text[i], text)) {
            why = "is too long. Use a shorter value";
        } else if (*text) {
            settings->fingerprints[i] = hash_bytes(text, strlen(text)) | 1;
            why = setting_is_switch(i)
                      ? parse_truth(text, (bool *)((char *)settings + table[i].truth))
                      : table[i].parse(text, settings);
        }
        if (why && parsed)
            parsed = complain(typed, i, why, problem);
    }
    return parsed;
}

void settings_drop_inherited(struct settings *settings, const struct typed_settings *typed,
                             const struct settings *outer) {
    bool inherited[SETTING_COUNT];
    for (int i = 0; i < SETTING_COUNT; i++)
        inherited[i] = !typed->from_flag[i] && settings->fingerprints[i] == outer->fingerprints[i];
    // Its path may be relative to another folder.
    if (inherited[SETTING_STORE])
        settings->store = outer->store;
    settings->has_own_limit &= !inherited[SETTING_BUDGET];
    if (inherited[SETTING_METRICS])
        settings->metrics_pattern[0] = '\0';
    if (inherited[SETTING_OUTPUT])
        settings->output_pattern[0] = '\0';
    if (inherited[SETTING_REPORT] && settings->report == REPORT_FILE)
        settings->report = REPORT_NONE;
}

static bool check_path(const char *pattern, const struct typed_settings *typed,
                       enum setting setting, struct problem *problem) {
    int error = destination_check(pattern);
    if (!error)
        return true;
    char why[200];
    snprintf(why, sizeof why,
             "cannot be written: %s. Name a file in a folder that exists and that you may write to",
             error_text(error));
    return complain(typed, setting, why, problem);
}

bool settings_check_paths(const struct settings *settings, const struct typed_settings *typed,
                          struct problem *problem) {
    if (settings->output_pattern[0] &&
        !check_path(settings->output_pattern, typed, SETTING_OUTPUT, problem))
        return false;
    if (settings->metrics_pattern[0] &&
        !check_path(settings->metrics_pattern, typed, SETTING_METRICS, problem))
        return false;
    if (settings->report != REPORT_FILE)
        return true;
    if (strcmp(settings->report_pattern, settings->output_pattern) == 0 &&
        !path_is_stream(settings->report_pattern))
        return complain(typed, SETTING_REPORT, "is also the profile's path. Give each its own file",
                        problem);
    return check_path(settings->report_pattern, typed, SETTING_REPORT, problem);
}
