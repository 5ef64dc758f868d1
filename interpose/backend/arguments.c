#include "interpose/backend/arguments.h"

#define CBLAS_LEFT 141
#define CBLAS_RIGHT 142

static int64_t as_letter(int64_t option) {
    if (option == CBLAS_LEFT || option == CBLAS_RIGHT)
        return option == CBLAS_LEFT ? 'L' : 'R';
    return option >= 'a' && option <= 'z' ? option - 'a' + 'A' : option;
}

static inline flops_t price_one(const struct arguments *arguments, int64_t group,
                                struct operation *operation) {
    const struct formula *formula = arguments->formula;
    int64_t last_option = 0;
    for (int i = 0; i < formula->argument_count; i++) {
        // The caller need not have passed an index that the option before it does not ask for.
        bool is_unused = formula->kinds[i] == ARGUMENT_INDEX && last_option != 'I';
        int64_t value = is_unused ? 0 : argument_as_passed(arguments, i, group);
        operation->quick_key[i] = value;
        if (formula->kinds[i] == ARGUMENT_OPTION)
            value = last_option = as_letter(value);
        operation->sizes[i] = value;
    }
    return formula_price(formula, arguments->is_complex, operation->sizes);
}

static void price_groups(const struct arguments *arguments, struct operation *operation) {
    int64_t groups = argument_integer(arguments, arguments->group_count, NO_GROUP);
    int64_t batch = 0;
    for (int64_t group = 0; group < groups; group++) {
        int64_t size = argument_integer(arguments, arguments->batch_size, group);
        if (size <= 0)
            continue;
        flops_t flops = flops_multiply(price_one(arguments, group, operation), (flops_t)size);
        operation->flops = flops_add(operation->flops, flops);
        batch += size;
    }
    operation->sizes[0] = groups;
    operation->sizes[1] = batch;
    operation->size_count = 2;
}

void arguments_price(const struct arguments *arguments, struct operation *operation) {
    operation->shape = arguments->formula->shape;
    operation->accuracy = arguments->formula->accuracy;
    if (arguments->group_count != NO_WORD) {
        price_groups(arguments, operation);
        return;
    }
    operation->flops = price_one(arguments, NO_GROUP, operation);
    operation->size_count = arguments->formula->argument_count;
    if (arguments->batch_size != NO_WORD) {
        int64_t batch = argument_integer(arguments, arguments->batch_size, NO_GROUP);
        operation->sizes[operation->size_count++] = batch;
        operation->flops = batch > 0 ? flops_multiply(operation->flops, (flops_t)batch) : 0;
    }
}
