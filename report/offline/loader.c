#include "report/offline/loader.h"

#include "report/model/fortran.h"
#include "settings/amount.h"

void reject(struct loader *loader, const char *name) {
    loader->bad_field = loader->bad_field ?: name;
}

const struct json *optional(struct loader *loader, const struct json *object, const char *name,
                            enum json_type type) {
    const struct json *member = json_member(object, name);
    if (member && member->type != JSON_NULL && member->type != type)
        reject(loader, name);
    return member && member->type == type ? member : NULL;
}

const struct json *required(struct loader *loader, const struct json *object, const char *name,
                            enum json_type type) {
    const struct json *member = optional(loader, object, name, type);
    if (!member)
        reject(loader, name);
    return member;
}

const char *text_of(struct loader *loader, const struct json *object, const char *name) {
    const struct json *member = optional(loader, object, name, JSON_STRING);
    return member ? arena_copy_text(loader->profile->arena, member->text) : NULL;
}

bool truth_of(const struct json *flag) {
    return flag && flag->truth;
}

// Tools that rewrite JSON may turn 12000 into 12000.0 or 1.2e4.
flops_t count_of(struct loader *loader, const struct json *number) {
    flops_t count = 0;
    if (number && (number->type != JSON_NUMBER || amount_parse(number->text, &count)))
        reject(loader, number->name ?: "frames");
    return count;
}

flops_t number_of(struct loader *loader, const struct json *object, const char *name) {
    return count_of(loader, optional(loader, object, name, JSON_NUMBER));
}

uint64_t nanoseconds_of(struct loader *loader, const struct json *object, const char *name) {
    const struct json *number = optional(loader, object, name, JSON_NUMBER);
    flops_t nanoseconds = 0;
    if (number && amount_parse_scaled(number->text, 9, &nanoseconds))
        reject(loader, name);
    return (uint64_t)nanoseconds;
}

struct tally tally_of(struct loader *loader, const struct json *object) {
    return (struct tally){count_of(loader, required(loader, object, "flops", JSON_NUMBER)),
                          count_of(loader, required(loader, object, "calls", JSON_NUMBER)),
                          nanoseconds_of(loader, object, "seconds")};
}

struct place place_of(struct loader *loader, const struct json *object) {
    struct place place = {
        .function = text_of(loader, object, "function"),
        .file = text_of(loader, object, "file"),
        .module = text_of(loader, object, "module"),
        .offset = (uint64_t)number_of(loader, object, "offset"),
        .line = (uint32_t)number_of(loader, object, "line"),
    };
    if (place.module)
        place.function = fortran_demangle_in(loader->profile->arena, place.function, place.file);
    return place;
}
