#include "report/render/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"

#define PARAGRAPH_WIDTH 100
#define NARROWEST 24
#define HANGING_INDENT "    "

bool is_capable_terminal(int descriptor) {
    const char *terminal = environment_find(environ, "TERM");
    return isatty(descriptor) && terminal && strcmp(terminal, "dumb") != 0;
}

struct style style_for(int descriptor) {
    struct style style = {"", "", "", "", 0};
    struct winsize size;
    if (descriptor < 0 || ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return style;
    const char *no_colour = environment_find(environ, "NO_COLOR");
    if (!(no_colour && *no_colour) && is_capable_terminal(descriptor))
        style = (struct style){"\033[1m", "\033[2m", "\033[1;33m", "\033[0m", 0};
    style.width = size.ws_col && size.ws_col < NARROWEST ? NARROWEST : size.ws_col;
    return style;
}

// The main marks that combine, among them the vowels of Hebrew and Arabic, and what is invisible.
static bool has_no_width(uint32_t c) {
    static const uint32_t ranges[][2] = {
        {0x300, 0x36f},   {0x591, 0x5bd},   {0x5bf, 0x5bf},   {0x5c1, 0x5c2},   {0x5c4, 0x5c5},
        {0x5c7, 0x5c7},   {0x610, 0x61a},   {0x64b, 0x65f},   {0x670, 0x670},   {0x200b, 0x200d},
        {0x2060, 0x2064}, {0x20d0, 0x20f0}, {0xfe00, 0xfe0f}, {0xfeff, 0xfeff}, {0xe0001, 0xe01ef}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (c >= ranges[i][0] && c <= ranges[i][1])
            return true;
    return false;
}

// The host's locale is not ours to use, so wcwidth() is out. These are the main wide ranges.
static int width_of_code(uint32_t c) {
    if (has_no_width(c))
        return 0;
    return (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xa4d0) ||
                   (c >= 0xac00 && c < 0xd7a4) || (c >= 0xf900 && c < 0xfb00) ||
                   (c >= 0xff01 && c < 0xff61) || (c >= 0x1f300 && c < 0x1fb00) || c >= 0x20000
               ? 2
               : 1;
}

// Passes over one character or escape sequence, and returns its width.
static int step(const char **at) {
    const char *c = *at;
    if (*c == '\033') {
        *at += strcspn(c, "m");
        *at += **at != '\0';
        return 0;
    }
    int length = utf8_length(c) ?: 1;
    *at += length;
    return length == 1 ? 1 : width_of_code(utf8_code(c, length));
}

int width_of(const char *text) {
    int width = 0;
    while (*text)
        width += step(&text);
    return width;
}

// The end of what fits of one line.
static const char *fitting_end(const char *line, int width) {
    for (const char *next = line; *line && *line != '\n' && (width -= step(&next)) >= 0;)
        line = next;
    return line;
}

void text_shorten(struct text *text, int width) {
    if (width_of(text_string(text)) <= width)
        return;
    text->length = (size_t)(fitting_end(text->bytes, width - 1) - text->bytes);
    text_add(text, "…");
}

// A word that is wider than a line, such as a path, is left whole for copying.
void add_wrapped(struct text *out, const char *lines, int width) {
    for (int indent = 0; width && *lines;) {
        const char *end = fitting_end(lines, width - indent);
        const char *first_word = lines + strspn(lines, " ");
        if (*end && *end != '\n') {
            while (end > first_word && *end != ' ')
                end--;
            end = end > first_word ? end : first_word + strcspn(first_word, " \n");
        }
        text_add_bytes(out, lines, (size_t)(end - lines));
        indent = *end == ' ' ? (int)strlen(HANGING_INDENT) : 0;
        text_add(out, indent ? "\n" HANGING_INDENT : *end ? "\n" : "");
        lines = end + (indent ? strspn(end, " ") : *end != '\0');
    }
    text_add(out, lines);
}

void add_paragraph(struct text *out, const struct style *style, const char *label,
                   const char *message) {
    struct text line = {.arena = out->arena};
    text_format(&line, "  %s%s:%s ", style->alert, label, style->plain);
    text_add_printable(&line, message);
    text_add(&line, "\n");
    add_wrapped(out, text_string(&line),
                style->width && style->width < PARAGRAPH_WIDTH ? style->width : PARAGRAPH_WIDTH);
}
