// MKL's FFTs. A descriptor is a plan, and can be asked for its sizes.
#include <strings.h>

#include "interpose/backend/claims.h"
#include "interpose/backend/layers.h"
#include "interpose/backend/plans.h"
#include "interpose/backends/mkl/mkl.h"

// As in mkl_dfti.h.
enum {
    DFTI_FORWARD_DOMAIN = 0,
    DFTI_DIMENSION = 1,
    DFTI_LENGTHS = 2,
    DFTI_PRECISION = 3,
    DFTI_NUMBER_OF_TRANSFORMS = 7,
    DFTI_COMMIT_STATUS = 22,
    DFTI_COMMITTED = 30,
    DFTI_REAL = 33,
    DFTI_SINGLE = 35,
};
#define HIGHEST_RANK 7
#define MOST_COMPUTE_WORDS 5

static const struct blind_spot unseen = {"An FFT of an MKL that is linked statically",
                                         "Link MKL dynamically."};

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    KEEP_ERRNO();
    long (*get)(const void *, int, ...) = LIBRARY_FUNCTION(binding->object, "DftiGetValue");
    const void *descriptor = plan_given(binding, frame);
    int status = 0, domain = 0, precision = 0;
    long rank = 0, batch = 0, lengths[HIGHEST_RANK];
    if (!get)
        return cannot_price(&unseen);
    if (get(descriptor, DFTI_COMMIT_STATUS, &status) || status != DFTI_COMMITTED)
        return ANSWER_NO_WORK;
    if (get(descriptor, DFTI_DIMENSION, &rank) || rank < 1 || rank > HIGHEST_RANK ||
        get(descriptor, DFTI_LENGTHS, lengths) || get(descriptor, DFTI_FORWARD_DOMAIN, &domain) ||
        get(descriptor, DFTI_PRECISION, &precision) ||
        get(descriptor, DFTI_NUMBER_OF_TRANSFORMS, &batch))
        return cannot_price(&unseen_fft);
    struct fft fft = {.batch = batch, .is_real = domain == DFTI_REAL};
    for (long i = 0; i < rank; i++)
        fft_add_dimension(&fft, lengths[i]);
    bool is_from_real = fft.is_real && strcasestr(entry_point_of(binding)->name, "forward");
    describe_fft(operation, is_from_real ? "rfft" : fft.is_real ? "irfft" : "fft", &fft);
    operation->type = precision == DFTI_SINGLE ? (is_from_real ? "float32" : "complex64")
                                               : (is_from_real ? "float64" : "complex128");
    return ANSWER_COUNT;
}

#define COMPUTE MOST_COMPUTE_WORDS, describe, FAILS_BY_STATUS, .plan = PLAN_RUN

static const struct entry_point in_c[] = {
    {"DftiComputeForward", COMPUTE},
    {"DftiComputeBackward", COMPUTE},
    {"DftiCommitDescriptor", 1, .plan = PLAN_PREPARE},
    {"DftiFreeDescriptor", 1, .plan = PLAN_FORGET, .plan_is_by_reference = true},
    {0},
};

// By the start of their names, which go on with the types of the arrays.
static const struct entry_point in_fortran[] = {
    {"dfti_compute_forward_", COMPUTE, .plan_is_by_reference = true},
    {"dfti_compute_backward_", COMPUTE, .plan_is_by_reference = true},
    {"dfti_commit_descriptor_external", 1, .plan = PLAN_PREPARE, .plan_is_by_reference = true},
    {"dfti_free_descriptor_external", 1, .plan = PLAN_FORGET, .plan_is_by_reference = true},
    {0},
};

bool dfti_claim(struct object *object, const char *name, struct hook *hook) {
    static const struct blind_spot distributed = {"An FFT of MKL across MPI ranks", LOWER_BOUND};
    bool is_claimed = entry_point_claim(in_c, name, hook);
    for (const struct entry_point *entry = in_fortran; !is_claimed && entry->name; entry++)
        if ((is_claimed = strncasecmp(name, entry->name, strlen(entry->name)) == 0))
            *hook = entry_point_hook(entry);
    // The linker takes from a static library only what the program uses.
    if (is_claimed && object->is_executable) {
        if (hook->is_math)
            blind_spot_warn_for_good(&unseen);
        return false;
    }
    return is_claimed ||
           tripwire_hook(
               starts_with(name, "DftiCompute") && strstr(name, "DM") ? &distributed : NULL, hook);
}
