#include "settings/amount.h"

#include <stdbool.h>
#include <string.h>

#define MAX_LENGTH 160
#define DIGITS "0123456789"

static const char NOT_A_NUMBER[] = "is not a number of FLOPs. Write it like 1000000, 1e12 or 1.5T";
static const char TOO_LARGE[] = "is too large. The most is about 3e38; write it like 1e24 or 2T";
static const char AMBIGUOUS[] = "is ambiguous: the comma may group thousands or be a decimal "
                                "point. Leave it out, as in 1500T, or write a dot, as in 1.5T";
static const char NEGATIVE[] = "is negative. Write it like 2T, or 0 to allow no counted work";
static const char RATE[] = "is a rate, not an amount. Write it like 2T or 2 TFLOP";
static const char FRACTION[] = "is not a whole number of FLOPs. Write it like 1500 or 1.5T";

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

// Lower-cases without the locale, and turns every kind of space into a plain one.
static bool normalise(const char *text, char *out) {
    static const char *const wide_spaces[] = {"\u00a0", "\u2009", "\u202f"};
    size_t length = 0;
    while (*text) {
        if (length == MAX_LENGTH)
            return false;
        char c = *text;
        size_t width = 1;
        for (size_t i = 0; i < sizeof wide_spaces / sizeof *wide_spaces; i++) {
            if (strncmp(text, wide_spaces[i], strlen(wide_spaces[i])) == 0) {
                c = ' ';
                width = strlen(wide_spaces[i]);
            }
        }
        out[length++] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
        text += width;
    }
    out[length] = '\0';
    return true;
}

// How many of the first `length` characters are among `wanted`.
static int occurrences(const char *text, size_t length, const char *wanted) {
    int count = 0;
    for (size_t i = 0; i < length; i++)
        count += strchr(wanted, text[i]) != NULL;
    return count;
}

// Finds the decimal point, or `length` if there is none. A lone comma before three digits could
// be either kind of mark, unless what precedes it is no group of thousands.
static const char *find_point(const char *number, size_t length, size_t *point) {
    size_t last = length;
    for (size_t i = 0; i < length; i++)
        if (number[i] == '.' || number[i] == ',')
            last = i;
    *point =
        last < length && occurrences(number, length, (char[2]){number[last]}) == 1 ? last : length;
    bool could_group = last >= 1 && last <= 3 && number[0] != '0' && length - last == 4 &&
                       strspn(number, DIGITS) == last;
    return *point < length && number[last] == ',' && could_group ? AMBIGUOUS : NULL;
}

// Underscores go anywhere. Other marks must be of one kind and end in a group of three, after
// groups of three or, as in India, of two.
static bool is_well_grouped(const char *whole, size_t length) {
    char mark = '\0';
    size_t group = 0;
    for (size_t i = 0; i < length; i++) {
        if (is_digit(whole[i])) {
            group++;
        } else if (whole[i] != '_') {
            size_t least = !mark ? 1 : mark == ',' ? 2 : 3;
            if ((mark && whole[i] != mark) || group < least || group > 3)
                return false;
            mark = whole[i];
            group = 0;
        }
    }
    return !mark || group == 3;
}

// Reads what follows the digits, "e12", " T", " TFLOP" or " teraflops", as a power of ten.
static const char *read_scale(const char *text, int *power) {
    static const char *const prefixes[] = {"kilo", "mega", "giga",  "tera",
                                           "peta", "exa",  "zetta", "yotta"};
    *power = 0;
    if (text[0] == 'e' && is_digit(text[1 + (text[1] == '+' || text[1] == '-')])) {
        int sign = text[1] == '-' ? -1 : 1;
        for (text += is_digit(text[1]) ? 1 : 2; is_digit(*text); text++)
            *power = *power < 1000 ? *power * 10 + (*text - '0') : *power;
        *power *= sign;
    }
    text += strspn(text, " \t");
    for (int i = 0; i < 8; i++) {
        if (*text == prefixes[i][0]) {
            size_t length = strlen(prefixes[i]);
            text += strncmp(text, prefixes[i], length) == 0 ? length : 1;
            *power += 3 * (i + 1);
            break;
        }
    }
    text += strspn(text, " \t");
    if (strncmp(text, "flop", 4) == 0)
        text += text[4] == 's' ? 5 : 4;
    text += strspn(text, " \t");
    if (*text == '/' || strncmp(text, "per ", 4) == 0)
        return RATE;
    return *text ? NOT_A_NUMBER : NULL;
}

// The digits of `number`, of which the first `whole` are before the point once it is scaled.
static const char *evaluate(const char *number, size_t length, int whole, flops_t *amount) {
    flops_t value = 0;
    const char *problem = NULL;
    for (size_t i = 0; i < length || whole > 0; i++) {
        if (i < length && !is_digit(number[i]))
            continue;
        unsigned digit = i < length ? (unsigned)(number[i] - '0') : 0;
        if (whole-- <= 0) {
            if (digit)
                problem = FRACTION;
        } else if (__builtin_mul_overflow(value, 10, &value) ||
                   __builtin_add_overflow(value, digit, &value)) {
            return TOO_LARGE;
        }
    }
    *amount = value;
    return problem;
}

static const char *parse(const char *text, int scale, flops_t *amount) {
    char buffer[MAX_LENGTH + 1];
    if (!normalise(text, buffer))
        return is_digit(*text) ? TOO_LARGE : NOT_A_NUMBER;
    const char *number = buffer + strspn(buffer, " ");
    if (*number == '-')
        return NEGATIVE;
    number += *number == '+';

    size_t length = strspn(number, DIGITS ".,_' ");
    while (length && number[length - 1] == ' ')
        length--;
    if (occurrences(number, length, DIGITS) == 0)
        return NOT_A_NUMBER;

    int power;
    size_t point;
    const char *problem = read_scale(number + length, &power);
    if (problem || (problem = find_point(number, length, &point)))
        return problem;
    if (!is_well_grouped(number, point) ||
        (point < length && strspn(number + point + 1, DIGITS "_") < length - point - 1))
        return NOT_A_NUMBER;
    return evaluate(number, length, occurrences(number, point, DIGITS) + power + scale, amount);
}

const char *amount_parse(const char *text, flops_t *amount) {
    return parse(text, 0, amount);
}

const char *amount_parse_scaled(const char *text, int scale, flops_t *amount) {
    const char *problem = parse(text, scale, amount);
    return problem == FRACTION ? NULL : problem;
}
