// FFTW 3, in its four precisions, from C and from its older Fortran interface.
//
// FFTW has no function that tells a plan's sizes, so they are read from the plan itself. Unlike
// remembering what the planners were told, that also serves a copy, and a plan that is older than
// `import flopspy`. The layout is private, but is the same in all of 3.3. Other libraries offer
// FFTW's functions too, so it is read only where one of FFTW's inner functions is defined.
#include "interpose/backend/claims.h"
#include "interpose/backend/layers.h"
#include "interpose/backend/plans.h"

#define MOST_LIBRARIES 32
#define HIGHEST_RANK 64
#define MOST_EXECUTE_WORDS 5
#define MOST_PLANNER_WORDS 14

// As in FFTW's kernel/ifftw.h, dft/dft.h, rdft/rdft.h and api/api.h.
enum problem_kind { COMPLEX_TO_COMPLEX = 1, REAL_TO_REAL, REAL_AND_COMPLEX };
enum real_kind { FROM_REAL, TO_REAL = 4, HARTLEY = 8, COSINE, SINE = 13 };

struct tensor {
    int rank; // INT_MAX if it has no elements
    struct {
        ptrdiff_t size, input_stride, output_stride;
    } dimensions[];
};

struct fftw_problem {
    const enum problem_kind *kind;
    const struct tensor *sizes;
    const struct tensor *batch;
    union {
        struct {
            void *arrays[2];
            enum real_kind kind; // of the first dimension
        } real;
        struct {
            void *arrays[4];
            enum real_kind kind;
        } mixed;
    };
};

struct plan {
    void *solution;
    const struct fftw_problem *problem;
};

static const struct precision_of_fftw {
    char letters[2]; // in C, and in Fortran
    const char *version;
    const char *real;
    const char *complex;
} precisions[] = {{"\0d", "fftw_version", "float64", "complex128"},
                  {"fs", "fftwf_version", "float32", "complex64"},
                  {"ll", "fftwl_version", "float128", "complex256"},
                  {"qq", "fftwq_version", "float128", "complex256"}};
#define PRECISIONS (sizeof precisions / sizeof *precisions)

static const struct object *_Atomic genuine[MOST_LIBRARIES];

static const struct object *_Atomic *place_of(const struct object *object) {
    for (int i = 0; i < MOST_LIBRARIES; i++)
        if (genuine[i] == object)
            return &genuine[i];
    return NULL;
}

static const char *routine_of(const struct fftw_problem *problem) {
    if (*problem->kind == COMPLEX_TO_COMPLEX)
        return "fft";
    enum real_kind kind = *problem->kind == REAL_TO_REAL ? problem->real.kind : problem->mixed.kind;
    return kind >= SINE      ? "dst"
           : kind >= COSINE  ? "dct"
           : kind == HARTLEY ? "dht"
           : kind >= TO_REAL ? "irfft"
                             : "rfft";
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    static const struct blind_spot distributed = {"An FFTW transform across MPI ranks",
                                                  LOWER_BOUND};
    const struct fftw_problem *problem = ((const struct plan *)plan_given(binding, frame))->problem;
    enum problem_kind kind = *problem->kind;
    if (kind < COMPLEX_TO_COMPLEX || kind > REAL_AND_COMPLEX)
        return cannot_price(&distributed);
    // FFTW has dropped the sizes of 1, and with none left it only copies.
    if (!problem->sizes->rank || problem->sizes->rank > HIGHEST_RANK ||
        problem->batch->rank > HIGHEST_RANK)
        return ANSWER_NO_WORK;
    struct fft fft = {.batch = 1, .is_real = kind != COMPLEX_TO_COMPLEX};
    for (int i = 0; i < problem->batch->rank; i++)
        fft.batch *= problem->batch->dimensions[i].size;
    for (int i = 0; i < problem->sizes->rank; i++)
        fft_add_dimension(&fft, problem->sizes->dimensions[i].size);
    describe_fft(operation, routine_of(problem), &fft);
    const struct precision_of_fftw *precision = &precisions[binding->hook.state[0]];
    bool is_from_real = kind == REAL_TO_REAL || (fft.is_real && problem->mixed.kind < TO_REAL);
    operation->type = is_from_real ? precision->real : precision->complex;
    return ANSWER_COUNT;
}

// MKL's and NVIDIA's versions of these functions call others that are counted.
static void *on_execute(struct binding *binding, struct call_frame *frame) {
    static const struct blind_spot unknown = {
        "An FFTW plan that flopspy does not recognise",
        "It knows those of FFTW 3.3, and MKL's but for real-to-real ones."};
    if (place_of(binding->object))
        return plan_run(binding, frame);
    if (is_unheeded(binding))
        return binding->real;
    warn_unless_it_counts(binding, frame, 1, &unknown);
    return NULL;
}

#define IN_C_AND_FORTRAN(name, ...) \
    { \
        {name, __VA_ARGS__}, { \
            name, __VA_ARGS__, .plan_is_by_reference = true \
        } \
    }

// By the start of what follows the prefix.
static const struct entry_point entry_points[][2] = {
    IN_C_AND_FORTRAN("execute", MOST_EXECUTE_WORDS, describe, .plan = PLAN_RUN,
                     .handle = on_execute),
    IN_C_AND_FORTRAN("destroy_plan", 1, .plan = PLAN_FORGET),
#define PLANNER(name) \
    IN_C_AND_FORTRAN(name, MOST_PLANNER_WORDS, .plan = PLAN_PREPARE, .plan_word = PLAN_IS_RESULT)
    PLANNER("plan_dft"),
    PLANNER("plan_r2r"),
    PLANNER("plan_many"),
    PLANNER("plan_guru"),
};

static bool claim(struct object *object, const char *name, struct hook *hook) {
    bool is_fortran = name[1] == 'f' && name[2] == 'f';
    if (name[1] != 'f' || !starts_with(name + is_fortran, "fftw"))
        return false;
    const char *rest = name + is_fortran + strlen("fftw");
    char letter = is_fortran ? name[0] : *rest == '_' || !*rest ? '\0' : *rest++;
    size_t precision = 0;
    while (precision < PRECISIONS && precisions[precision].letters[is_fortran] != letter)
        precision++;
    if (precision == PRECISIONS || *rest++ != '_')
        return false;
    if (strcmp(rest, "mkapiplan") == 0) {
        // A program that has FFTW linked into it need not have its version.
        const char *version = object_variable(object, precisions[precision].version);
        const struct object *_Atomic *place = place_of(object) ?: place_of(NULL);
        if (place && (!version || strstr(version, "fftw-3.3") || starts_with(version, "aocl")))
            *place = object;
    }
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
        if (starts_with(rest, entry_points[i][0].name)) {
            *hook = entry_point_hook(&entry_points[i][is_fortran]);
            hook->state[0] = (uint8_t)precision;
            return true;
        }
    }
    return false;
}

static void note_unloaded(const struct object *object) {
    if (place_of(object))
        *place_of(object) = NULL;
}

const struct backend fftw_backend = {.name = "FFTW",
                                     .is_incidental = true,
                                     .initials = "fdslq",
                                     .claim = claim,
                                     .unloaded = note_unloaded};
