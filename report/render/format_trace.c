// The Trace Event Format, which Perfetto and chrome://tracing open.
#include <inttypes.h>

#include "base/json_writer.h"
#include "report/render/formats.h"

static void put_microseconds(struct text *out, const char *name, uint64_t nanoseconds) {
    text_format(out, ", \"%s\": %" PRIu64 ".%03" PRIu64, name, nanoseconds / 1000,
                nanoseconds % 1000);
}

// Processes of different hosts may have one id, so they are numbered afresh.
static size_t number_of(const struct profile_process *process) {
    return process ? process->index + 1 : 0;
}

static void put_process(struct text *out, const struct profile_process *process) {
    struct text name = {.arena = out->arena};
    process_describe_briefly(&name, process);
    text_format(out, "\n{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %zu",
                number_of(process));
    put_text(out, ", \"args\": {", "name", text_string(&name));
    text_add(out, "}}");
}

static void put_event(struct text *out, const struct profile_event *event) {
    const struct profile_site *site = event->site;
    struct text words = {.arena = out->arena};
    put_text(out, "\n{\"ph\": \"X\", ", "name", site->routine);
    put_text(out, ", ", "cat", site->device ? "launch" : "call");
    put_microseconds(out, "ts", event->start);
    put_microseconds(out, "dur", event->part.tally.nanoseconds);
    text_format(out, ", \"pid\": %zu, \"tid\": %" PRIu32, number_of(event->part.process),
                event->thread);
    put_text(out, ", \"args\": {", "shape", event->shape);
    put_count(out, ", ", "flops", true, event->part.tally.flops);
    put_text(out, ", ", "accuracy", accuracy_name(site->accuracy));
    if (site->type)
        put_text(out, ", ", "type", site->type);
    if (site->direction)
        put_text(out, ", ", "direction", direction_name(site->direction));
    if (site->device)
        put_text(out, ", ", "device", site->device);
    place_describe(&words, &site->place);
    put_text(out, ", ", "site", text_string(&words));
    words.length = 0;
    if (event->part.region) {
        region_describe(&words, event->part.region);
        put_text(out, ", ", "region", text_string(&words));
    }
    text_add(out, "}}");
}

// What the trace lacks is shown in it, at its start or its end.
static void put_notice(struct text *out, const char *message, uint64_t time) {
    put_text(out, "\n{\"ph\": \"i\", \"s\": \"g\", \"cat\": \"warning\", ", "name", message);
    put_microseconds(out, "ts", time);
    text_add(out, ", \"pid\": 0, \"tid\": 0}");
}

void format_trace(struct text *out, const struct profile *profile,
                  const struct format_options *options) {
    (void)options;
    text_add(out, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [");
    size_t count = 0;
    uint64_t end = 0;
    LIST_FOR_EACH(struct profile_process, process, profile->processes) {
        text_add(out, count++ ? "," : "");
        put_process(out, process);
    }
    LIST_FOR_EACH(struct profile_warning, warning, profile->warnings) {
        text_add(out, count++ ? "," : "");
        put_notice(out, warning->message, 0);
    }
    if (!profile->complete) {
        text_add(out, count++ ? "," : "");
        put_notice(out, INCOMPLETE_RUN, 0);
    }
    LIST_FOR_EACH(struct profile_event, event, profile->events) {
        text_add(out, count++ ? "," : "");
        put_event(out, event);
        end = event->start > end ? event->start : end;
    }
    if (profile->events_dropped) {
        struct text message = {.arena = out->arena};
        text_format(&message, "The event log was full, so %s later calls are not shown.",
                    as_grouped(profile->events_dropped).text);
        text_add(out, count ? "," : "");
        put_notice(out, text_string(&message), end);
    }
    text_add(out, "\n]}\n");
}
