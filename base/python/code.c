// The line tables are decoded here, because PyCode_Addr2Line() takes a lock in some releases.
#include "base/python/code.h"

#include <string.h>

#define LONGEST_CHARACTER 4
#define MOST_COPIES 65536

static char *put_utf8(char *out, uint32_t c) {
    if (c < 0x80 || (c >= 0xdc80 && c <= 0xdcff)) {
        *out = (char)c;
        return out + 1;
    }
    int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> more | c >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (c >> 6 * more & 0x3f));
    return out;
}

enum { WIDTH_BITS = 7, IS_COMPACT = 8, IS_ASCII = 16 };

static uint32_t state_of(const struct python_layout *layout, const void *string) {
    return FIELD(uint32_t, string, layout->object_size + STRING_STATE) >> layout->kind_shift;
}

size_t python_string_size(const struct python_layout *layout, const void *header) {
    size_t length = FIELD(size_t, header, layout->object_size + OBJECT_LENGTH);
    uint32_t state = state_of(layout, header);
    if (!(state & IS_COMPACT) || !(state & WIDTH_BITS) || length > UINT32_MAX)
        return 0;
    return (state & IS_ASCII ? layout->ascii_size : layout->unicode_size) +
           length * (state & WIDTH_BITS);
}

void python_string(const struct python_layout *layout, const void *string, char *out, size_t size) {
    ptrdiff_t length = FIELD(ptrdiff_t, string, layout->object_size + OBJECT_LENGTH);
    uint32_t state = state_of(layout, string);
    uint32_t width = state & WIDTH_BITS;
    bool is_compact = state & IS_COMPACT;
    bool is_ascii = state & IS_ASCII;
    const void *data =
        is_compact ? (const char *)string + (is_ascii ? layout->ascii_size : layout->unicode_size)
                   : FIELD(void *, string, layout->unicode_size);
    if (is_ascii && data && (size_t)length < size) {
        *(char *)mempcpy(out, data, (size_t)length) = '\0';
        return;
    }
    const char *last = out + size - 1 - LONGEST_CHARACTER;
    for (ptrdiff_t i = 0; data && i < length && out <= last; i++)
        out = put_utf8(out, width == 4   ? ((const uint32_t *)data)[i]
                            : width == 2 ? ((const uint16_t *)data)[i]
                                         : ((const uint8_t *)data)[i]);
    *out = '\0';
}

// Pairs of bytes: how many bytes of code follow, and the change of line.
static int64_t line_before_3_11(const uint8_t *at, const uint8_t *end, int64_t line,
                                size_t offset) {
    for (size_t covered = 0; at + 1 < end; at += 2) {
        bool has_line = (int8_t)at[1] != INT8_MIN;
        line += has_line ? (int8_t)at[1] : 0;
        if ((covered += at[0]) > offset)
            return has_line ? line : 0;
    }
    return 0;
}

static int signed_number(const uint8_t *at, const uint8_t *end) {
    uint32_t value = 0;
    for (int shift = 0; at < end && shift < 32; shift += 6) {
        value |= (uint32_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

// Each entry's first byte has the top bit, a form, and how many instructions it covers less one.
static int64_t line_from_3_11(const uint8_t *at, const uint8_t *end, int64_t line, size_t offset) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LINE = 15 };
    for (size_t covered = 0; at < end; at++) {
        if (!(*at & 128))
            continue;
        int form = *at >> 3 & 15;
        if (form >= SAME_LINE && form != NO_LINE)
            line += form < NO_COLUMNS ? form - SAME_LINE : signed_number(at + 1, end);
        if ((covered += 2 * (size_t)((*at & 7) + 1)) > offset)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

static size_t offset_in(const struct python_layout *layout, const void *code, uintptr_t position) {
    size_t size = 2 * FIELD(size_t, code, layout->object_size + OBJECT_LENGTH);
    size_t offset = position - ((uintptr_t)code + layout->code_instructions);
    const uintptr_t *copies =
        layout->code_copies ? FIELD(uintptr_t *, code, layout->code_copies) : NULL;
    // The first word is their number.
    for (size_t i = 1; copies && offset >= size && i <= copies[0] && copies[0] < MOST_COPIES; i++)
        offset = position - copies[i];
    return offset;
}

uint32_t python_line(const struct python_layout *layout, const void *code, uintptr_t position) {
    const char *lines = FIELD(char *, code, layout->code_lines) + layout->object_size;
    const uint8_t *start = (const uint8_t *)lines + BYTES_DATA;
    const uint8_t *end = start + FIELD(size_t, lines, OBJECT_LENGTH);
    int first = FIELD(int, code, layout->code_first_line);
    int64_t line = layout->code_instructions
                       ? line_from_3_11(start, end, first, offset_in(layout, code, position))
                       : line_before_3_11(start, end, first, 2 * position);
    return line > 0 ? (uint32_t)line : 0;
}
