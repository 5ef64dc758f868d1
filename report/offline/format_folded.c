// One line for each stack, outermost frame first, as flamegraph.pl and speedscope read them.
#include "report/model/peak.h"
#include "report/render/formats.h"

// A semicolon would split the frame.
static void end_frame(struct text *out, size_t start, const char *ending) {
    for (size_t i = start; i < out->length; i++)
        if (out->bytes[i] == ';')
            out->bytes[i] = ',';
    text_add(out, ending);
}

static void put_frame(struct text *out, const struct place *place) {
    size_t start = out->length;
    place_describe(out, place);
    end_frame(out, start, ";");
}

static void put_stack(struct text *out, const struct profile_site *site,
                      const struct profile_stack *stack, bool by_time) {
    flops_t weight = by_time ? stack_nanoseconds(site, stack) : stack->tally.flops;
    if (!weight)
        return;
    for (size_t i = stack->frames.count; i-- > 0;)
        put_frame(out, &((const struct profile_frame *)stack->frames.items[i])->place);
    if (!stack->frames.count)
        put_frame(out, &site->place);
    size_t start = out->length;
    text_add_printable(out, site->routine);
    end_frame(out, start, site->direction == DIRECTION_BACKWARD ? " backward " : " ");
    text_add(out, as_integer(weight).text);
    text_add(out, "\n");
}

void format_folded(struct text *out, const struct profile *profile,
                   const struct format_options *options) {
    bool by_time = options->order == ORDER_TIME;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_stack, stack, site->stacks) {
            put_stack(out, site, stack, by_time);
        }
        if (!site->stacks.count)
            put_stack(out, site, &(struct profile_stack){.tally = site->tally}, by_time);
    }
}
