#include "interpose/backend/einsum.h"

#include "base/system.h"
#include "interpose/backend/layers.h"

const char *subscripts_parse(const char *text, struct subscripts *subscripts) {
    subscripts->count = 0;
    for (; *text && *text != ',' && *text != '-'; text++) {
        if (*text != ' ' && subscripts->count < MOST_SUBSCRIPTS)
            subscripts->labels[subscripts->count++] = *text == '.' ? ELLIPSIS : *text;
        text += starts_with(text, "...") ? 2 : 0;
    }
    return text;
}

static void use_label(struct contraction *c, int64_t number, int64_t size) {
    if (number < 0 || number >= NAMED_LABELS + MOST_SUBSCRIPTS)
        return;
    struct label *label = &c->labels[number];
    label->size = label->uses++ && label->size != 1 ? label->size : size;
    label->operands |= (uint64_t)1 << c->operand_count % MOST_OPERANDS;
}

void contraction_add_operand(struct contraction *c, const struct subscripts *subscripts,
                             const int64_t *sizes, int rank) {
    for (int i = 0, axis = 0; i < subscripts->count; i++) {
        bool is_ellipsis = subscripts->labels[i] == ELLIPSIS;
        for (int width = is_ellipsis ? rank - subscripts->count + 1 : 1; width > 0; width--, axis++)
            use_label(c, is_ellipsis ? NAMED_LABELS + width - 1 : subscripts->labels[i],
                      axis < rank ? sizes[axis] : 1);
    }
    c->operand_count++;
}

void contraction_add_result(struct contraction *c, const struct subscripts *subscripts) {
    c->has_result = true;
    for (int i = 0; i < subscripts->count; i++)
        if (subscripts->labels[i] >= 0 && subscripts->labels[i] < NAMED_LABELS)
            c->labels[subscripts->labels[i]].is_in_result = true;
}

static bool is_shared(const struct label *label) {
    return label->operands & (label->operands - 1);
}

static int64_t *size_for(const struct label *label, bool is_kept, struct product *product) {
    return !is_kept               ? &product->k
           : is_shared(label)     ? &product->batch
           : label->operands == 1 ? &product->m
                                  : &product->n;
}

void describe_contraction(struct operation *operation, const struct contraction *c,
                          const char *type) {
    struct product product = {1, 1, 1, 1};
    bool is_product = false, overflows = false;
    for (int i = 0; i < NAMED_LABELS + MOST_SUBSCRIPTS; i++) {
        const struct label *label = &c->labels[i];
        if (!label->uses)
            continue;
        bool is_kept =
            i >= NAMED_LABELS || (c->has_result ? label->is_in_result : label->uses == 1);
        int64_t *size = size_for(label, is_kept, &product);
        overflows |= __builtin_mul_overflow(*size, label->size, size);
        is_product |= is_shared(label) && !is_kept;
    }
    if (!is_product || overflows)
        return;
    describe_product(operation, "einsum", product);
    describe_type(operation, type);
    if (c->operand_count > 2) {
        // Each further operand is one more multiplication.
        flops_t terms = price_product(product) / 2;
        operation->flops =
            flops_add(operation->flops, flops_multiply(terms, (flops_t)(c->operand_count - 2) *
                                                                  (*type == 'c' ? 6 : 1)));
        describe_sizes(operation, "operands=%d terms=%d", c->operand_count, (int64_t)terms);
    }
}
