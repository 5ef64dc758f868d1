// Prices a call by a row of the tables in formulas/, whichever library has that routine.
#pragma once

#include "interpose/bind/binding.h"
#include "interpose/charge/operation.h"

#define NO_WORD 0xff
#define NO_GROUP (-1)

// Positions count words: integers and pointers, but not floating-point values.
struct arguments {
    const struct call_frame *frame;
    const struct formula *formula;
    const uint8_t *positions; // of the formula's arguments
    const uint8_t *transposes;
    uint8_t batch_size;     // or a group's size; or NO_WORD
    uint8_t group_count;    // NO_WORD unless each argument is an array, with a value for each group
    uint8_t words_left_out; // before the first, as by an interface that takes no handle
    bool is_by_reference;
    bool is_wide; // its integers have 64 bits
    bool is_complex;
    // For what is no integer, which each library passes in its own way.
    int64_t (*read_other)(const struct arguments *arguments, enum argument_kind kind, int position,
                          int64_t group);
};

static inline uintptr_t argument_word(const struct arguments *arguments, int position) {
    return frame_word(arguments->frame, (size_t)position - arguments->words_left_out);
}

static inline int64_t argument_integer(const struct arguments *arguments, int position,
                                       int64_t group) {
    uintptr_t word = argument_word(arguments, position);
    if (group == NO_GROUP && !arguments->is_by_reference)
        return arguments->is_wide ? (int64_t)word : (int32_t)word;
    int64_t index = group == NO_GROUP ? 0 : group;
    return arguments->is_wide ? ((const int64_t *)word)[index] : ((const int32_t *)word)[index];
}

// The formula's argument of that number, as it was passed.
static inline int64_t argument_as_passed(const struct arguments *arguments, int number,
                                         int64_t group) {
    enum argument_kind kind = arguments->formula->kinds[number];
    int position = arguments->positions[number];
    return kind == ARGUMENT_OPTION || kind == ARGUMENT_SIGN
               ? arguments->read_other(arguments, kind, position, group)
               : argument_integer(arguments, position, group);
}

// The low byte tells an enum's values apart.
static inline uint8_t transpose_as_passed(const struct arguments *arguments, int number,
                                          int64_t group) {
    return number < arguments->formula->transpose_count
               ? (uint8_t)arguments->read_other(arguments, ARGUMENT_TRANSPOSE,
                                                arguments->transposes[number], group)
               : 0;
}

// Fills in the operation's shape, sizes, accuracy, FLOPs and quick key.
void arguments_price(const struct arguments *arguments, struct operation *operation);
