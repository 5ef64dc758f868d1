#include "report/formats.h"

#include <strings.h>

formatter *format_named(const char *name) {
    static const struct {
        const char *name;
        formatter *write;
    } formats[] = {
        {"text", format_text},
        {"json", format_json},
        {"trace", format_trace},
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return formats[i].write;
    return NULL;
}
