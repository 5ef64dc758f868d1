#include "interpose/site/r/console.h"

#include <errno.h>
#include <unistd.h>

#include "interpose/state/run.h"
#include "report/model/ownership.h"

#define MOST_TEXT_KEPT ((size_t)4 << 20)

// How R's shell script passes a space in an argument.
#define SPACE "~+~"

// Only R's own thread comes here.
static struct {
    r_reader *read;
    r_busy *tell_busy;
    struct arena arena;
    struct text file;
    struct text script; // what has been read
    bool is_cut_short;
    bool is_busy; // so what is read is the program's input
    uint32_t lines_read;
    uint32_t last_line;
    struct statement {
        uint32_t line;
        bool has_brace;
        bool has_block;
    } next, running;
} console;

static void note_line(const char *line) {
    size_t length = strlen(line);
    console.is_cut_short |= console.script.length + length > MOST_TEXT_KEPT ||
                            console.arena.exhausted || run.has_withdrawn;
    if (!console.is_cut_short)
        text_add_bytes(&console.script, line, length);
    console.last_line = console.lines_read + 1;
    console.lines_read += length && line[length - 1] == '\n';
    const char *code = line + strspn(line, " \t\f\r\n");
    if (console.is_busy || !*code || *code == '#')
        return;
    console.next.line = console.next.line ?: console.last_line;
    console.next.has_block = console.next.has_brace;
    console.next.has_brace |= strchr(code, '{') != NULL;
}

static int read_line(const char *prompt, unsigned char *line, int size, int for_history) {
    int has_line = console.read(prompt, line, size, for_history);
    int error = errno;
    if (has_line)
        note_line((const char *)line);
    errno = error;
    return has_line;
}

// R is idle before it reads a line of code, and busy before it runs a statement. One that follows a
// semicolon needs no new line.
static void note_busy(int is_busy) {
    console.is_busy = is_busy;
    console.running = (struct statement){0};
    if (is_busy) {
        console.running = console.next;
        console.running.line = console.next.line ?: console.last_line;
        console.next = (struct statement){0};
    }
    console.tell_busy(is_busy);
}

static const char *script_argument(void) {
    const char *end = run.command + run.command_size;
    for (const char *word = run.command; word < end && strcmp(word, "--args") != 0;
         word += strlen(word) + 1) {
        if (starts_with(word, "--file="))
            return word + strlen("--file=");
        if (strcmp(word, "-f") == 0 && word + sizeof "-f" < end)
            return word + sizeof "-f";
        if (strcmp(word, "-e") == 0)
            return COMMAND_FILE;
    }
    return "-";
}

void r_console_listen(r_reader **reader, r_busy **busy) {
    console.file.arena = console.script.arena = &console.arena;
    const char *path = script_argument();
    path = strcmp(path, "-") == 0 ? "<stdin>" : path;
    char folder[PATH_MAX];
    if (!strchr("/<~", *path) && getcwd(folder, sizeof folder))
        text_format(&console.file, "%s/", folder);
    for (; *path; path += starts_with(path, SPACE) ? strlen(SPACE) : 1)
        text_add_bytes(&console.file, starts_with(path, SPACE) ? " " : path, 1);
    console.read = *reader;
    console.tell_busy = *busy;
    *reader = read_line;
    *busy = note_busy;
}

const char *r_console_file(void) {
    return text_string(&console.file);
}

uint32_t r_console_line(void) {
    return console.running.line;
}

bool r_console_is_in_block(void) {
    return console.running.has_block;
}

// Of two that are alike, the later has replaced the earlier.
uint32_t r_console_line_of(const char *statement) {
    const char *script = text_string(&console.script);
    const char *last = NULL;
    for (const char *at = script; *statement && (at = strstr(at, statement)); at++)
        if (at == script || at[-1] == '\n' || at[-1] == ';')
            last = at;
    uint32_t line = last != NULL;
    for (const char *c = script; last && c < last; c++)
        line += *c == '\n';
    return line;
}
