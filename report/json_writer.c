#include "report/json_writer.h"

#include "ledger/system.h"

void put_string(struct text *out, const char *string) {
    if (!string) {
        text_add(out, "null");
        return;
    }
    text_add(out, "\"");
    while (*string) {
        int length = utf8_length(string);
        if (!length)
            text_add(out, "\ufffd");
        else if (*string == '"' || *string == '\\')
            text_format(out, "\\%c", *string);
        else if ((unsigned char)*string < ' ' || *string == 0x7f)
            text_format(out, "\\u%04x", *string);
        else
            text_add_bytes(out, string, (size_t)length);
        string += length ?: 1;
    }
    text_add(out, "\"");
}

void put_text(struct text *out, const char *before, const char *name, const char *value) {
    text_format(out, "%s\"%s\": ", before, name);
    put_string(out, value);
}

void put_count(struct text *out, const char *before, const char *name, bool known, flops_t value) {
    text_format(out, "%s\"%s\": %s", before, name, known ? as_integer(value).text : "null");
}

void put_flag(struct text *out, const char *before, const char *name, bool value) {
    text_format(out, "%s\"%s\": %s", before, name, value ? "true" : "false");
}

void put_seconds(struct text *out, const char *before, const char *name, uint64_t nanoseconds) {
    text_format(out, "%s\"%s\": %llu.%09llu", before, name, nanoseconds / SECOND,
                nanoseconds % SECOND);
}
