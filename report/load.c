#include "report/load.h"

#include "ledger/amount.h"
#include "ledger/system.h"
#include "report/json.h"

#define JSON_FOR_EACH(item, array) \
    for (const struct json *item = (array) ? (array)->first : NULL; item; item = item->next)

// Far more than a run can record.
#define DEEPEST_REGION 1000

// Only the fields that every profile has are required, and unknown ones are passed over.
struct loader {
    struct profile *profile;
    // What the saved indices stand for.
    struct list frames;
    struct list libraries;
    struct list regions;
    struct list processes;
    struct list sites;
    const char *bad_field; // the first that is missing or of the wrong kind
};

static void reject(struct loader *loader, const char *name) {
    loader->bad_field = loader->bad_field ?: name;
}

static const struct json *optional(struct loader *loader, const struct json *object,
                                   const char *name, enum json_type type) {
    const struct json *member = json_member(object, name);
    if (member && member->type != JSON_NULL && member->type != type)
        reject(loader, name);
    return member && member->type == type ? member : NULL;
}

static const struct json *required(struct loader *loader, const struct json *object,
                                   const char *name, enum json_type type) {
    const struct json *member = optional(loader, object, name, type);
    if (!member)
        reject(loader, name);
    return member;
}

static const char *text_of(struct loader *loader, const struct json *object, const char *name) {
    const struct json *member = optional(loader, object, name, JSON_STRING);
    return member ? arena_copy_text(loader->profile->arena, member->text) : NULL;
}

static bool truth_of(const struct json *flag) {
    return flag && flag->truth;
}

// Tools that rewrite JSON may turn 12000 into 12000.0 or 1.2e4.
static flops_t count_of(struct loader *loader, const struct json *number) {
    flops_t count = 0;
    if (number && (number->type != JSON_NUMBER || amount_parse(number->text, &count)))
        reject(loader, number->name ?: "frames");
    return count;
}

// Zero if it is absent.
static flops_t number_of(struct loader *loader, const struct json *object, const char *name) {
    return count_of(loader, optional(loader, object, name, JSON_NUMBER));
}

static uint64_t nanoseconds_of(struct loader *loader, const struct json *object, const char *name) {
    const struct json *number = optional(loader, object, name, JSON_NUMBER);
    flops_t nanoseconds = 0;
    if (number && amount_parse_scaled(number->text, 9, &nanoseconds))
        reject(loader, name);
    return (uint64_t)nanoseconds;
}

static struct tally tally_of(struct loader *loader, const struct json *object) {
    return (struct tally){count_of(loader, required(loader, object, "flops", JSON_NUMBER)),
                          count_of(loader, required(loader, object, "calls", JSON_NUMBER)),
                          nanoseconds_of(loader, object, "seconds")};
}

static struct place place_of(struct loader *loader, const struct json *object) {
    return (struct place){
        .function = text_of(loader, object, "function"),
        .file = text_of(loader, object, "file"),
        .module = text_of(loader, object, "module"),
        .offset = (uint64_t)number_of(loader, object, "offset"),
        .line = (uint32_t)number_of(loader, object, "line"),
    };
}

static void *item_of(struct loader *loader, const struct json *object, const char *name,
                     struct list list) {
    const struct json *number = optional(loader, object, name, JSON_NUMBER);
    flops_t index = count_of(loader, number);
    if (number && index >= list.count)
        reject(loader, name);
    return number && index < list.count ? list.items[index] : NULL;
}

static enum direction direction_of(struct loader *loader, const struct json *site) {
    const char *name = text_of(loader, site, "direction");
    for (enum direction each = DIRECTION_FORWARD; name && each <= DIRECTION_BACKWARD; each++)
        if (strcmp(name, direction_name(each)) == 0)
            return each;
    return DIRECTION_NONE;
}

static void load_stack(struct loader *loader, struct profile_site *site, const struct json *saved) {
    struct list frames = {0};
    const struct json *indices = required(loader, saved, "frames", JSON_ARRAY);
    JSON_FOR_EACH(number, indices) {
        flops_t index = count_of(loader, number);
        if (index < loader->frames.count)
            list_push(loader->profile->arena, &frames, loader->frames.items[index]);
        else
            reject(loader, "frames");
    }
    struct profile_stack *stack = profile_stack(loader->profile, site, frames);
    if (stack)
        tally_add(&stack->tally, tally_of(loader, saved));
}

static struct profile_part part_of(struct loader *loader, const struct json *object) {
    return (struct profile_part){tally_of(loader, object),
                                 item_of(loader, object, "region", loader->regions),
                                 item_of(loader, object, "process", loader->processes),
                                 item_of(loader, object, "library", loader->libraries)};
}

// Release 0.1 saved none.
static void load_parts(struct loader *loader, struct profile_site *site, const struct json *saved,
                       struct tally whole) {
    const struct json *parts = optional(loader, saved, "parts", JSON_ARRAY);
    struct tally sum = {0};
    JSON_FOR_EACH(each, parts) {
        struct profile_part part = part_of(loader, each);
        profile_add_part(loader->profile, site, part);
        tally_add(&sum, part.tally);
    }
    if (!parts)
        profile_add_part(loader->profile, site, (struct profile_part){.tally = whole});
    else if (sum.flops != whole.flops)
        reject(loader, "parts");
}

static void load_site(struct loader *loader, const struct json *saved, struct tally *total) {
    const struct json *routine = required(loader, saved, "routine", JSON_STRING);
    const struct json *gpu = optional(loader, saved, "gpu", JSON_OBJECT);
    struct profile_site like = {
        .routine = text_of(loader, saved, "routine"),
        .type = text_of(loader, saved, "type"),
        .direction = direction_of(loader, saved),
        .place = place_of(loader, saved),
        .device = text_of(loader, gpu, "device"),
        .precision = text_of(loader, gpu, "precision"),
        .peak = (uint64_t)number_of(loader, gpu, "peak"),
    };
    struct profile_site *site =
        routine && like.routine ? profile_site(loader->profile, &like) : NULL;
    list_push(loader->profile->arena, &loader->sites, site);
    if (!site)
        return;
    if (gpu)
        tally_add(&site->on_device, tally_of(loader, gpu));
    struct tally tally = tally_of(loader, saved);
    tally_add(&site->tally, tally);
    tally_add(total, tally);
    load_parts(loader, site, saved, tally);
    site->time_sampled |= truth_of(optional(loader, saved, "time_sampled", JSON_BOOLEAN));
    if (!truth_of(required(loader, saved, "exact", JSON_BOOLEAN)) &&
        site->accuracy != ACCURACY_LOWER_BOUND) {
        const char *accuracy = text_of(loader, saved, "accuracy") ?: "";
        bool bound = strcmp(accuracy, accuracy_name(ACCURACY_LOWER_BOUND)) == 0;
        site->accuracy = bound ? ACCURACY_LOWER_BOUND : ACCURACY_ESTIMATE;
    }
    const struct json *shapes = optional(loader, saved, "shapes", JSON_ARRAY);
    JSON_FOR_EACH(each, shapes) {
        struct profile_shape *shape =
            profile_shape(loader->profile, site, text_of(loader, each, "shape"));
        if (shape)
            tally_add(&shape->tally, tally_of(loader, each));
    }
    const struct json *stacks = optional(loader, saved, "stacks", JSON_ARRAY);
    JSON_FOR_EACH(each, stacks) {
        load_stack(loader, site, each);
    }
}

static void load_regions(struct loader *loader, const struct json *root) {
    const struct json *regions = optional(loader, root, "regions", JSON_ARRAY);
    JSON_FOR_EACH(each, regions) {
        struct profile_region *parent = item_of(loader, each, "parent", loader->regions);
        if (parent && parent->depth >= DEEPEST_REGION) {
            reject(loader, "parent");
            return;
        }
        struct profile_region *region =
            profile_region(loader->profile, parent, text_of(loader, each, "name") ?: "unnamed");
        list_push(loader->profile->arena, &loader->regions, region);
        if (!region)
            return;
        region->entries += number_of(loader, each, "entries");
        region->wall_nanoseconds += nanoseconds_of(loader, each, "wall_seconds");
    }
}

static void load_processes(struct loader *loader, const struct json *root) {
    const struct json *processes = optional(loader, root, "processes", JSON_ARRAY);
    JSON_FOR_EACH(each, processes) {
        struct profile_process like = {.host = text_of(loader, each, "host"),
                                       .rank = text_of(loader, each, "rank"),
                                       .command = text_of(loader, each, "command"),
                                       .pid = (uint32_t)number_of(loader, each, "pid")};
        list_push(loader->profile->arena, &loader->processes,
                  profile_process(loader->profile, &like));
    }
}

static void load_events(struct loader *loader, const struct json *root) {
    const struct json *events = optional(loader, root, "events", JSON_ARRAY);
    loader->profile->events_dropped += number_of(loader, root, "events_dropped");
    JSON_FOR_EACH(each, events) {
        struct profile_event event = {
            part_of(loader, each), item_of(loader, each, "site", loader->sites),
            text_of(loader, each, "shape"), nanoseconds_of(loader, each, "start"),
            (uint32_t)number_of(loader, each, "thread")};
        if (event.site)
            profile_add_event(loader->profile, event);
        else
            reject(loader, "site");
    }
}

static struct tally load_lists(struct loader *loader, const struct json *root) {
    struct profile *profile = loader->profile;
    const struct json *frames = optional(loader, root, "frames", JSON_ARRAY);
    JSON_FOR_EACH(each, frames) {
        struct place place = place_of(loader, each);
        list_push(profile->arena, &loader->frames, profile_frame(profile, &place));
    }
    const struct json *libraries = optional(loader, root, "libraries", JSON_ARRAY);
    JSON_FOR_EACH(each, libraries) {
        struct profile_library *library =
            profile_library(profile, text_of(loader, each, "name"), text_of(loader, each, "path"));
        list_push(profile->arena, &loader->libraries, library);
        if (library)
            tally_add(&library->tally, tally_of(loader, each));
    }
    profile->kernel_nanoseconds += nanoseconds_of(loader, root, "kernel_seconds");
    profile->kernel_nanoseconds_in_graphs +=
        nanoseconds_of(loader, root, "kernel_seconds_in_graphs");
    const struct json *kernels = optional(loader, root, "unexplained_kernels", JSON_ARRAY);
    JSON_FOR_EACH(each, kernels) {
        struct profile_kernel *kernel =
            profile_kernel(profile, text_of(loader, each, "name") ?: "unnamed");
        if (kernel)
            kernel->nanoseconds += nanoseconds_of(loader, each, "seconds");
    }
    const struct json *warnings = required(loader, root, "warnings", JSON_ARRAY);
    JSON_FOR_EACH(each, warnings) {
        const struct json *code = required(loader, each, "code", JSON_STRING);
        const struct json *message = required(loader, each, "message", JSON_STRING);
        if (code && message)
            profile_warn(profile, text_of(loader, each, "code"), text_of(loader, each, "message"));
    }
    load_regions(loader, root);
    load_processes(loader, root);
    struct tally total = {0};
    const struct json *sites = required(loader, root, "sites", JSON_ARRAY);
    JSON_FOR_EACH(each, sites) {
        load_site(loader, each, &total);
    }
    load_events(loader, root);
    return total;
}

static const char *if_same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0 ? a : NULL;
}

// Merged runs follow one another. If one has no timeline, the whole has none.
static void load_timeline(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    const struct json *points = optional(loader, root, "timeline", JSON_ARRAY);
    if (!points || !points->first || (!is_first && !profile->timeline.count)) {
        profile->timeline.count = 0;
        return;
    }
    flops_t spent = flops_add(profile->total.flops, profile->paused_flops);
    JSON_FOR_EACH(each, points) {
        profile_add_point(
            profile,
            (struct profile_point){flops_add(spent, number_of(loader, each, "flops")),
                                   profile->nanoseconds + nanoseconds_of(loader, each, "seconds")});
    }
}

// Runs on unlike machines have no one peak.
static void load_machine(struct loader *loader, const struct json *root, bool is_first) {
    struct machine *kept = &loader->profile->machine;
    struct machine machine = machine_read(optional(loader, root, "machine", JSON_OBJECT));
    machine.processor = arena_copy_text(loader->profile->arena, machine.processor);
    machine.measured_with = arena_copy_text(loader->profile->arena, machine.measured_with);
    if (is_first)
        *kept = machine;
    else if (!if_same(kept->processor, machine.processor) || kept->cores != machine.cores ||
             kept->ranks != machine.ranks)
        *kept = (struct machine){0};
}

// Merged runs add up their time and their budgets, and keep what they have in common.
static void load_run(struct loader *loader, const struct json *root, bool is_first) {
    struct profile *profile = loader->profile;
    load_timeline(loader, root, is_first);
    load_machine(loader, root, is_first);
    uint64_t started_at = (uint64_t)number_of(loader, root, "started_at");
    if (is_first || started_at < profile->started_at)
        profile->started_at = started_at;
    const char *command = text_of(loader, root, "command");
    const char *host = text_of(loader, root, "host");
    profile->command = is_first ? command : if_same(profile->command, command) ?: "several runs";
    profile->host = is_first ? host : if_same(profile->host, host);
    profile->nanoseconds += nanoseconds_of(loader, root, "wall_seconds");
    profile->cpu_nanoseconds += nanoseconds_of(loader, root, "cpu_seconds");
    profile->cpu_nanoseconds_in_calls += nanoseconds_of(loader, root, "cpu_seconds_in_calls");
    profile->paused_flops =
        flops_add(profile->paused_flops, number_of(loader, root, "paused_flops"));
    const struct json *steps = optional(loader, root, "steps", JSON_OBJECT);
    profile->steps.count += number_of(loader, steps, "count");
    tally_add(&profile->steps.later,
              (struct tally){number_of(loader, steps, "later_flops"),
                             number_of(loader, steps, "later_count"),
                             nanoseconds_of(loader, steps, "later_seconds")});
    bool complete = truth_of(required(loader, root, "complete", JSON_BOOLEAN));
    profile->complete = complete && (is_first || profile->complete);
    const struct json *status = optional(loader, root, "exit_status", JSON_NUMBER);
    if (is_first || profile->exit_status == 0)
        profile->exit_status = status ? (int)(count_of(loader, status) & 0xff) : -1;

    struct profile_budget *budget = &profile->budget;
    const struct json *saved = required(loader, root, "budget", JSON_OBJECT);
    const struct json *limit = optional(loader, saved, "limit", JSON_NUMBER);
    const char *action = text_of(loader, saved, "action");
    budget->has_limit = limit && (is_first || budget->has_limit);
    budget->limit = flops_add(budget->limit, count_of(loader, limit));
    budget->exceeded |= truth_of(required(loader, saved, "exceeded", JSON_BOOLEAN));
    budget->action = is_first ? action : if_same(budget->action, action);
    budget->message = budget->message ?: text_of(loader, saved, "message");
}

static const char *describe_syntax_error(struct text *why, const struct text *saved,
                                         struct json_error error) {
    const char *bytes = text_string(saved);
    const char *start = bytes + (starts_with(bytes, "\ufeff") ? 3 : 0);
    start += strspn(start, " \t\r\n");
    if (start == bytes + saved->length)
        return "is empty. Write a profile with: flopspy run -o FILE -- PROGRAM";
    if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff"))
        return "is UTF-16 text. Save it as UTF-8";
    if (*start != '{')
        return "is not a flopspy profile. Write one with: flopspy run -o FILE -- PROGRAM";
    if (error.truncated)
        return "is truncated: it ends before the profile does. Copy it again, or repeat the run";
    text_format(why, "is not valid JSON: on line %zu, %s. Restore it, or repeat the run",
                error.line, error.what);
    return text_string(why);
}

const char *profile_load(struct profile *profile, const struct text *saved, bool is_first) {
    struct text why = {.arena = profile->arena};
    struct json_error error;
    const struct json *root = json_parse(saved->arena, text_string(saved), saved->length, &error);
    if (!root && saved->arena->exhausted)
        return "does not fit in memory";
    if (!root)
        return describe_syntax_error(&why, saved, error);

    struct loader loader = {.profile = profile};
    if (!if_same(text_of(&loader, root, "format"), PROFILE_FORMAT))
        return "is JSON, but not a flopspy profile. Write one with: flopspy run -o FILE -- PROGRAM";
    flops_t version = count_of(&loader, required(&loader, root, "version", JSON_NUMBER));
    if (version > PROFILE_VERSION) {
        text_format(&why,
                    "is a profile of version %s, newer than the %d that this flopspy reads. "
                    "Upgrade flopspy",
                    as_integer(version).text, PROFILE_VERSION);
        return text_string(&why);
    }
    if (version == 0)
        reject(&loader, "version");
    load_run(&loader, root, is_first);
    struct tally total = load_lists(&loader, root);
    flops_t flops = count_of(&loader, required(&loader, root, "total_flops", JSON_NUMBER));
    flops_t calls = count_of(&loader, required(&loader, root, "total_calls", JSON_NUMBER));
    tally_add(&profile->total, total);
    if (profile->arena->exhausted)
        return "does not fit in memory";
    if (loader.bad_field) {
        text_format(&why,
                    "is damaged: \"%s\" is missing or has a wrong value. Restore it, or "
                    "repeat the run",
                    loader.bad_field);
        return text_string(&why);
    }
    if (flops != total.flops || calls != total.calls)
        return "is damaged: its sites do not add up to its total. Restore it, or repeat the run";
    return NULL;
}
