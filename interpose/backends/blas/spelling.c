#include "interpose/backends/blas/spelling.h"

#include "base/system.h"

#define LONGEST_NAME 48

struct stem {
    const char *text;
    size_t length;
    char lowered[LONGEST_NAME];
};

static bool lower(struct stem *stem) {
    for (size_t i = 0; i < stem->length; i++) {
        char c = stem->text[i];
        if (c >= 'a')
            return false;
        stem->lowered[i] = (char)(c >= 'A' && c <= 'Z' ? c | 0x20 : c);
    }
    stem->text = stem->lowered;
    return true;
}

static inline bool strip_prefix(const char **name, const char *prefix) {
    size_t length = strlen(prefix);
#pragma GCC unroll 8
    for (size_t i = 0; i < length; i++)
        if ((*name)[i] != prefix[i])
            return false;
    *name += length;
    return true;
}

// This runs for every function of every library, so it gives up on a name as early as it can.
static bool find_stem(const char *name, struct stem *stem, struct spelling *spelling) {
    *spelling = (struct spelling){.form = FORM_FORTRAN};
    const char *whole = name;
    strip_prefix(&name, "scipy_");
    if (strip_prefix(&name, "cblas_"))
        spelling->form = FORM_CBLAS;
    else if (strip_prefix(&name, "LAPACKE_"))
        spelling->form = FORM_LAPACKE;

    char first = (char)(*name | 0x20);
    if (first != 's' && first != 'd' && first != 'c' && first != 'z' && first != 'g' &&
        first != 'h' && first != 'b' && first != 'x')
        return false;
    size_t length = strlen(name);
    stem->text = name;
    stem->length = length;
    if (length > LONGEST_NAME || (*name != first && !lower(stem)))
        return false;
    while (strip_suffix(stem->text, &stem->length, "_"))
        continue;
    spelling->undecorated = name == whole && stem->length == length;
    spelling->says_64 = strip_suffix(stem->text, &stem->length, "_64") ||
                        strip_suffix(stem->text, &stem->length, "64");
    if (spelling->form == FORM_CBLAS && strip_suffix(stem->text, &stem->length, "_sub"))
        spelling->form = FORM_CBLAS_SUB;
    if (spelling->form == FORM_LAPACKE && strip_suffix(stem->text, &stem->length, "_work"))
        spelling->form = FORM_LAPACKE_WORK;
    return true;
}

enum meaning spelling_parse(const char *name, struct spelling *spelling) {
    struct stem stem;
    if (!find_stem(name, &stem, spelling))
        return MEANS_NOTHING;
    spelling->routine = routine_find(stem.text, stem.length);
    if (spelling->routine && has_form(spelling->routine, spelling->form))
        return MEANS_ROUTINE;
    return stem.length == 6 && memcmp(stem.text, "xerbla", 6) == 0 ? MEANS_ERROR_HANDLER
                                                                   : MEANS_NOTHING;
}
