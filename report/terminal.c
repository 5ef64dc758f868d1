#include "report/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "ledger/settings.h"
#include "ledger/system.h"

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

// The host's locale is not ours to use, so wcwidth() is out. These are the main wide ranges.
static int width_of_code(uint32_t c) {
    if ((c >= 0x300 && c < 0x370) || (c >= 0x200b && c <= 0x200f) || (c >= 0xfe00 && c <= 0xfe0f))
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
    if (length == 1)
        return 1;
    uint32_t code = (unsigned char)*c & (0xffU >> (length + 1));
    for (int i = 1; i < length; i++)
        code = code << 6 | (c[i] & 0x3f);
    return width_of_code(code);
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
