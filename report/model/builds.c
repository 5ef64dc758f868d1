#include "report/model/builds.h"

#include "base/system.h"

static bool is_same(const char *a, const char *b) {
    return strcmp(a ?: "", b ?: "") == 0;
}

static bool says_nothing(const struct profile_build *build) {
    return !build->backend && !build->version && !build->kernel && !build->lapack_version;
}

static bool is_same_build(const struct profile_build *a, const struct profile_build *b) {
    return is_same(a->backend, b->backend) && is_same(a->version, b->version) &&
           is_same(a->kernel, b->kernel) && is_same(a->lapack_version, b->lapack_version) &&
           is_same(a->vectors, b->vectors);
}

struct profile_library *library_of_build(struct profile *profile, const char *name,
                                         const char *path, struct profile_build build) {
    struct profile_library *first = profile_library(profile, name, path);
    if (!first || says_nothing(&build))
        return first;
    if (says_nothing(&first->build))
        first->build = build;
    LIST_FOR_EACH(struct profile_library, library, profile->libraries) {
        if (is_same(library->path, path) && is_same_build(&library->build, &build))
            return library;
    }
    struct profile_library another = {.name = name, .path = path, .build = build};
    return list_push_copy(profile->arena, &profile->libraries, &another, sizeof another);
}

void build_describe(struct text *text, const struct profile_library *library) {
    const struct profile_build *build = &library->build;
    size_t start = text->length;
#define SEPARATOR (text->length > start ? ", " : " (")
    if (build->backend && !is_same(build->backend, library->name)) {
        text_add_between(text, " (", build->backend, "");
        text_add_between(text, build->version ? " " : "", build->version ?: "", "");
    } else if (build->version) {
        text_add_between(text, " (version ", build->version, "");
    }
    if (build->kernel)
        text_add_between(text, SEPARATOR, build->kernel, " kernel");
    if (library->fewest_threads < library->most_threads)
        text_format(text, "%s%u to %u threads", SEPARATOR, library->fewest_threads,
                    library->most_threads);
    else if (library->most_threads)
        text_format(text, "%s%u thread%s", SEPARATOR, library->most_threads,
                    library->most_threads == 1 ? "" : "s");
    if (build->lapack_version) {
        text_add(text, SEPARATOR);
        text_add_between(text, "LAPACK ", build->lapack_version, "");
    }
    text_add(text, text->length > start ? ")" : "");
}

// OpenBLAS calls its Prescott kernel Katmai in the builds that have no older one.
#define OPENBLAS_SSE \
    "Katmai Coppermine Northwood Prescott Banias Atom Core2 Penryn Dunnington Nehalem Athlon " \
    "Opteron Opteron_SSE3 Barcelona Bobcat Nano Generic"
#define OPENBLAS_REMEDY(kernel) \
    "Set OPENBLAS_CORETYPE=" kernel ". If that changes nothing, install an OpenBLAS that is " \
    "newer, or built for this processor."
#define MKL_REMEDY "Unset MKL_CBWR and MKL_ENABLE_INSTRUCTIONS, or set MKL_CBWR=AUTO."
#define BLIS_REMEDY "Install a BLIS that is newer, or built for this processor."

// A kernel is far older if the processor has two later kinds of vector instructions, or on Arm if
// the kernel is the one for any processor.
static const struct {
    const char *backend;
    const char *kernels;
    const char *vectors;
    const char *remedy;
} old_kernels[] = {
    {"OpenBLAS", OPENBLAS_SSE, "AVX2", OPENBLAS_REMEDY("Haswell")},
    {"OpenBLAS", OPENBLAS_SSE " Sandybridge", "AVX-512", OPENBLAS_REMEDY("SkylakeX")},
    {"OpenBLAS", "ARMV8", "SVE", OPENBLAS_REMEDY("ARMV8SVE")},
    {"MKL", "SSE2 SSE3 SSSE3 SSE4.1 SSE4.2", "AVX2 AVX-512", MKL_REMEDY},
    {"MKL", "AVX", "AVX-512", MKL_REMEDY},
    {"BLIS", "generic penryn", "AVX2 AVX-512",
     "Set BLIS_ARCH_TYPE=haswell, or before BLIS 1.0 BLIS_ARCH_TYPE=3. Or install a BLIS that is "
     "newer, or built for this processor."},
    {"BLIS", "generic", "NEON SVE", BLIS_REMEDY},
};

static bool is_among(const char *word, const char *words) {
    for (size_t length; word && (length = strcspn(words, " ")); words += length + !!words[length])
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return true;
    return false;
}

const char *old_kernel_remedy(const struct profile_library *library) {
    for (size_t i = 0; library && i < sizeof old_kernels / sizeof *old_kernels; i++)
        if (is_same(library->build.backend, old_kernels[i].backend) &&
            is_among(library->build.kernel, old_kernels[i].kernels) &&
            is_among(library->build.vectors, old_kernels[i].vectors))
            return old_kernels[i].remedy;
    return NULL;
}
