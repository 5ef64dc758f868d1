#include "base/json_writer.h"

#include "base/system.h"

void put_string(struct text *out, const char *string) {
    if (!string) {
        text_add(out, "null");
        return;
    }
    text_add(out, "\"");
    while (*string) {
        size_t plain = 0;
        while (string[plain] >= ' ' && string[plain] < 0x7f && string[plain] != '"' &&
               string[plain] != '\\')
            plain++;
        text_add_bytes(out, string, plain);
        string += plain;
        if (!*string)
            break;
        int length = utf8_length(string);
        if (!length)
            text_add(out, "\ufffd");
        else if (*string == '"' || *string == '\\')
            text_format(out, "\\%c", *string);
        else if (is_control(utf8_code(string, length)))
            text_format(out, "\\u%04x", (unsigned)utf8_code(string, length));
        else
            text_add_bytes(out, string, (size_t)length);
        string += length ?: 1;
    }
    text_add(out, "\"");
}

static void put_name(struct text *out, const char *before, const char *name) {
    text_add(out, before);
    text_add(out, "\"");
    text_add(out, name);
    text_add(out, "\": ");
}

void put_text(struct text *out, const char *before, const char *name, const char *value) {
    put_name(out, before, name);
    put_string(out, value);
}

void put_count(struct text *out, const char *before, const char *name, bool known, flops_t value) {
    put_name(out, before, name);
    text_add(out, known ? as_integer(value).text : "null");
}

void put_flag(struct text *out, const char *before, const char *name, bool value) {
    put_name(out, before, name);
    text_add(out, value ? "true" : "false");
}

void put_seconds(struct text *out, const char *before, const char *name, uint64_t nanoseconds) {
    put_name(out, before, name);
    text_format(out, "%llu.%09llu", nanoseconds / SECOND, nanoseconds % SECOND);
}
