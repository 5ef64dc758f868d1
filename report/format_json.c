#include <inttypes.h>

#include "ledger/system.h"
#include "report/formats.h"

static void put_string(struct text *out, const char *string) {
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

// `before` is the punctuation and layout that precede the member.
static void put_text(struct text *out, const char *before, const char *name, const char *value) {
    text_format(out, "%s\"%s\": ", before, name);
    put_string(out, value);
}

static void put_count(struct text *out, const char *before, const char *name, bool known,
                      flops_t value) {
    text_format(out, "%s\"%s\": %s", before, name, known ? as_integer(value).text : "null");
}

static void put_flag(struct text *out, const char *before, const char *name, bool value) {
    text_format(out, "%s\"%s\": %s", before, name, value ? "true" : "false");
}

static void put_seconds(struct text *out, const char *before, const char *name,
                        uint64_t nanoseconds) {
    text_format(out, "%s\"%s\": %llu.%09llu", before, name, nanoseconds / SECOND,
                nanoseconds % SECOND);
}

static void put_tally(struct text *out, const char *before, struct tally tally) {
    put_count(out, before, "calls", true, tally.calls);
    put_count(out, ", ", "flops", true, tally.flops);
    put_seconds(out, ", ", "seconds", tally.nanoseconds);
}

static void put_place(struct text *out, const char *before, const struct place *place) {
    put_text(out, before, "function", place->function);
    put_text(out, ", ", "file", place->file);
    put_count(out, ", ", "line", place->line, place->line);
    put_text(out, ", ", "module", place->module);
    put_count(out, ", ", "offset", place->offset, place->offset);
}

// One object on each line.
static void put_list(struct text *out, int indent, const char *name, struct list list,
                     void (*put)(struct text *, const void *)) {
    text_format(out, ",\n%*s\"%s\": [", indent, "", name);
    for (size_t i = 0; i < list.count; i++) {
        text_format(out, "%s\n%*s{", i ? "," : "", indent + 2, "");
        put(out, list.items[i]);
        text_add(out, "}");
    }
    text_add(out, "]");
}

static void put_shape(struct text *out, const void *item) {
    const struct profile_shape *shape = item;
    put_text(out, "", "shape", shape->text);
    put_tally(out, ", ", shape->tally);
}

static void put_stack(struct text *out, const void *item) {
    const struct profile_stack *stack = item;
    text_add(out, "\"frames\": [");
    for (size_t i = 0; i < stack->frames.count; i++)
        text_format(out, "%s%zu", i ? ", " : "",
                    ((const struct profile_frame *)stack->frames.items[i])->index);
    put_tally(out, "], ", stack->tally);
}

static void put_site(struct text *out, const void *item) {
    const struct profile_site *site = item;
    put_text(out, "", "routine", site->routine);
    put_place(out, ", ", &site->place);
    put_tally(out, ",\n     ", site->tally);
    put_flag(out, ", ", "time_sampled", site->time_sampled);
    put_flag(out, ", ", "exact", site->accuracy == ACCURACY_EXACT);
    put_text(out, ", ", "accuracy", accuracy_name(site->accuracy));
    put_text(out, ", ", "type", site->type);
    put_text(out, ", ", "direction", direction_name(site->direction));
    if (site->device) {
        put_text(out, ",\n     \"gpu\": {", "device", site->device);
        put_text(out, ", ", "precision", site->precision);
        put_count(out, ", ", "peak", site->peak, site->peak);
        put_tally(out, ", ", site->on_device);
        text_add(out, "}");
    }
    put_list(out, 5, "shapes", site->shapes, put_shape);
    put_list(out, 5, "stacks", site->stacks, put_stack);
}

static void put_frame(struct text *out, const void *item) {
    put_place(out, "", &((const struct profile_frame *)item)->place);
}

static void put_library(struct text *out, const void *item) {
    const struct profile_library *library = item;
    put_text(out, "", "name", library->name);
    put_text(out, ", ", "path", library->path);
    put_tally(out, ", ", library->tally);
}

static void put_kernel(struct text *out, const void *item) {
    const struct profile_kernel *kernel = item;
    put_text(out, "", "name", kernel->name);
    put_seconds(out, ", ", "seconds", kernel->nanoseconds);
}

static void put_warning(struct text *out, const void *item) {
    const struct profile_warning *warning = item;
    put_text(out, "", "code", warning->code);
    put_text(out, ", ", "message", warning->message);
}

void format_json(struct text *out, const struct profile *profile,
                 const struct format_options *options) {
    (void)options;
    const struct profile_budget *budget = &profile->budget;
    put_text(out, "{\n  ", "format", PROFILE_FORMAT);
    put_count(out, ", ", "version", true, PROFILE_VERSION);
    put_text(out, ", ", "tool_version", FLOPSPY_VERSION);
    put_text(out, ",\n  ", "command", profile->command);
    put_text(out, ", ", "host", profile->host);
    put_flag(out, ",\n  ", "complete", profile->complete);
    put_count(out, ", ", "exit_status", profile->exit_status >= 0, (flops_t)profile->exit_status);
    put_seconds(out, ", ", "wall_seconds", profile->nanoseconds);
    if (profile->cpu_nanoseconds) {
        put_seconds(out, ",\n  ", "cpu_seconds", profile->cpu_nanoseconds);
        put_seconds(out, ", ", "cpu_seconds_in_calls", profile->cpu_nanoseconds_in_calls);
    }
    put_count(out, ",\n  ", "total_flops", true, profile->total.flops);
    put_count(out, ", ", "total_calls", true, profile->total.calls);
    put_count(out, ",\n  \"budget\": {", "limit", budget->has_limit, budget->limit);
    put_flag(out, ", ", "exceeded", budget->exceeded);
    if (budget->action)
        put_text(out, ", ", "action", budget->action);
    if (budget->message)
        put_text(out, ", ", "message", budget->message);
    text_add(out, "}");
    put_list(out, 2, "warnings", profile->warnings, put_warning);
    if (profile->kernel_nanoseconds) {
        put_seconds(out, ",\n  ", "kernel_seconds", profile->kernel_nanoseconds);
        put_seconds(out, ", ", "kernel_seconds_in_graphs", profile->kernel_nanoseconds_in_graphs);
        put_list(out, 2, "unexplained_kernels", profile->kernels, put_kernel);
    }
    put_list(out, 2, "libraries", profile->libraries, put_library);
    put_list(out, 2, "sites", profile->sites, put_site);
    put_list(out, 2, "frames", profile->frames, put_frame);
    text_add(out, "\n}\n");
}
