// Reading the fields of a saved profile. Only those that every profile has are required, and
// unknown ones are passed over.
#pragma once

#include "base/json.h"
#include "report/model/profile.h"

#define JSON_FOR_EACH(item, array) \
    for (const struct json *item##_of = (array), *item = item##_of ? item##_of->first : NULL; \
         item; item = item->next)

struct loader {
    struct profile *profile;
    // What the saved indices stand for.
    struct list frames;
    struct list libraries;
    struct list regions;
    struct list layers;
    struct list paths;
    struct list processes;
    struct list sites;
    bool tells_transposes;
    const char *bad_field; // the first that is missing or of the wrong kind
};

void reject(struct loader *loader, const char *name);

const struct json *optional(struct loader *loader, const struct json *object, const char *name,
                            enum json_type type);
const struct json *required(struct loader *loader, const struct json *object, const char *name,
                            enum json_type type);

// These give NULL, false or zero for what is absent. Text is copied.
const char *text_of(struct loader *loader, const struct json *object, const char *name);
bool truth_of(const struct json *flag);
flops_t count_of(struct loader *loader, const struct json *number);
flops_t number_of(struct loader *loader, const struct json *object, const char *name);
uint64_t nanoseconds_of(struct loader *loader, const struct json *object, const char *name);

struct tally tally_of(struct loader *loader, const struct json *object);
struct place place_of(struct loader *loader, const struct json *object);

// Merges what is said of the run as a whole. It comes before the lists.
void load_run(struct loader *loader, const struct json *root, bool is_first);

// Merges the samples and the audit.
void load_outside(struct loader *loader, const struct json *root, bool is_first);
