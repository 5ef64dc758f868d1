// Einstein's summation. It is a product if it sums over an index that two operands share. For each
// combination of all its indices, it then multiplies its operands and adds.
#pragma once

#include "interpose/charge/operation.h"

#define MOST_SUBSCRIPTS 64
#define MOST_OPERANDS 64
// Letters and numbers come first. Then come the axes of an ellipsis, from its last.
#define NAMED_LABELS 128
#define ELLIPSIS INT64_MIN

struct subscripts {
    int64_t labels[MOST_SUBSCRIPTS];
    int count;
};

struct contraction {
    struct label {
        int64_t size;
        uint64_t operands; // a bit for each that has it
        uint8_t uses;
        bool is_in_result;
    } labels[NAMED_LABELS + MOST_SUBSCRIPTS];
    int operand_count;
    bool has_result; // that is spelled out
};

// Up to a comma, an arrow or the end. The library rejects what makes no sense, so little is
// checked.
const char *subscripts_parse(const char *text, struct subscripts *subscripts);

void contraction_add_operand(struct contraction *contraction, const struct subscripts *subscripts,
                             const int64_t *sizes, int rank);
void contraction_add_result(struct contraction *contraction, const struct subscripts *subscripts);

// It has no FLOPs unless it is a product.
void describe_contraction(struct operation *operation, const struct contraction *contraction,
                          const char *type);
