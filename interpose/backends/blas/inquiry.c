// A library is asked only as it is being called, and only what that call would set up anyway. So
// MKL and LLVM's OpenMP, which start their runtimes in order to answer, are asked for their threads
// only before a big call. Programs change the threads at any time, so every such call asks again.
#include "interpose/backends/blas/inquiry.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "interpose/backends/blas/roster.h"
#include "interpose/charge/cpu_time.h"
#include "settings/settings.h"

#define MAX_BUILDS 64
#define OPENMP_SEARCHES 16

// From the libraries' headers.
enum { OPENBLAS_SEQUENTIAL, OPENBLAS_THREAD, OPENBLAS_OPENMP };
enum { MKL_DOMAIN_BLAS = 1, MKL_CBWR_BRANCH = 1, MKL_CBWR_COMPATIBLE = 3 };
struct mkl_version {
    int numbers[4];
    const char *status;
    const char *build;
    const char *processor;
    const char *platform;
};

#define FUNCTION(library, export, signature) ((__typeof__(signature) *)(library)->exports[export])
#define ASK(library, export, result) FUNCTION(library, export, result(void))()

static uint32_t ask_openmp(struct roster_entry *openblas, bool is_big) {
    const struct roster_entry *openmp = openblas->openmp;
    // Of several runtimes, it shows which is its own only once it has called that.
    if (!openmp && openblas->openmp_searches < OPENMP_SEARCHES) {
        openblas->openmp_searches++;
        openblas->openmp = openmp = roster_openmp_of(openblas);
    }
    const struct object *runtime = openmp ? openmp->object : NULL;
    if (!runtime)
        return 0;
    if (!is_big && !starts_with(runtime->soname, "libgomp"))
        return openblas->last_threads;
    return ASK(openmp, OPENMP_IN_PARALLEL, int) ? 1 : (uint32_t)ASK(openmp, OPENMP_THREADS, int);
}

static bool uses_openmp(const struct roster_entry *openblas) {
    return openblas->exports[OPENBLAS_PARALLEL] &&
           ASK(openblas, OPENBLAS_PARALLEL, int) == OPENBLAS_OPENMP;
}

static uint32_t openblas_threads(struct roster_entry *openblas, bool is_big) {
    const _Atomic uint32_t *threads = openblas->exports[OPENBLAS_THREADS];
    return !threads ? 1 : uses_openmp(openblas) ? ask_openmp(openblas, is_big) : *threads;
}

// Threads for single loops take the place of a number for all. What is not set is -1.
static uint32_t blis_threads(const struct roster_entry *blis) {
    int threads = ASK(blis, BLIS_THREADS, int);
    if (blis->exports[BLIS_HAS_THREADS] && !ASK(blis, BLIS_HAS_THREADS, int))
        return 1;
    uint32_t product = 1;
    for (enum export each = BLIS_FIRST_WAYS; each <= BLIS_LAST_WAYS; each++) {
        int ways = blis->exports[each] ? ASK(blis, each, int) : 1;
        product *= ways > 1 ? (uint32_t)ways : 1;
    }
    return product > 1 || threads < 1 ? product : (uint32_t)threads;
}

static uint32_t variable(const char *name) {
    uint32_t number = 0;
    for (const char *c = environment_find(environ, name) ?: ""; *c >= '0' && *c <= '9'; c++)
        number = number * 10 + (uint32_t)(*c - '0');
    return number;
}

// It has no function to set them with, so it keeps those of its environment.
static uint32_t mute_blis_threads(const struct roster_entry *blis) {
    static const char *const loops[] = {"BLIS_JC_NT", "BLIS_PC_NT", "BLIS_IC_NT", "BLIS_JR_NT",
                                        "BLIS_IR_NT"};
    const struct object *object = blis->object;
    if (object && strstr(object->path, "-serial/"))
        return 1;
    uint32_t product = 0;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++)
        product = variable(loops[i]) ? (product ?: 1) * variable(loops[i]) : product;
    return product ?: variable("BLIS_NUM_THREADS") ?: variable("OMP_NUM_THREADS") ?: 1;
}

// Zero if they are not known.
static uint32_t threads_of(struct roster_entry *engine, bool is_big) {
    uint32_t last = engine->last_threads;
    switch (engine->family) {
    case FAMILY_OPENBLAS:
        return openblas_threads(engine, is_big);
    case FAMILY_MKL:
        return !is_big ? last
               : engine->exports[MKL_DOMAIN_THREADS]
                   ? (uint32_t)FUNCTION(engine, MKL_DOMAIN_THREADS, int(int))(MKL_DOMAIN_BLAS)
                   : (uint32_t)ASK(engine, MKL_THREADS, int);
    case FAMILY_BLIS:
        return is_big || !last ? blis_threads(engine) : last;
    case FAMILY_MUTE_BLIS:
        return last ?: mute_blis_threads(engine);
    default:
        return engine->family == FAMILY_REFERENCE;
    }
}

// What follows `before` in the text, up to any of the `ends`.
static void copy_after(char field[BUILD_FIELD_SIZE], const char *text, const char *before,
                       const char *ends) {
    const char *at = text ? strstr(text, before) : NULL;
    if (!at)
        return;
    at += strlen(before);
    memset(field, 0, BUILD_FIELD_SIZE);
    size_t length = strcspn(at, ends);
    memcpy(field, at, length < BUILD_FIELD_SIZE ? length : BUILD_FIELD_SIZE - 1);
}

static void copy(char field[BUILD_FIELD_SIZE], const char *text) {
    copy_after(field, text, "", "");
}

// MKL names no kernel on other makers' processors, where it takes only one branch on request.
static void describe_mkl(const struct roster_entry *mkl, struct library_build *build) {
    char text[200] = "";
    struct mkl_version version = {0};
    if (mkl->exports[MKL_VERSION_TEXT])
        FUNCTION(mkl, MKL_VERSION_TEXT, void(char *, int))(text, (int)sizeof text - 1);
    copy_after(build->version, text, "Version ", " -");
    if (mkl->exports[MKL_VERSION])
        FUNCTION(mkl, MKL_VERSION, void(struct mkl_version *))(&version);
    copy_after(build->kernel, version.processor, "(Intel(R) ", ")");
    if (mkl->exports[MKL_BRANCH] &&
        FUNCTION(mkl, MKL_BRANCH, int(int))(MKL_CBWR_BRANCH) == MKL_CBWR_COMPATIBLE)
        copy(build->kernel, "SSE2");
}

static void describe_engine(const struct roster_entry *engine, struct library_build *build) {
    static const char *const names[] = {[FAMILY_OPENBLAS] = "OpenBLAS",
                                        [FAMILY_MKL] = "MKL",
                                        [FAMILY_BLIS] = "BLIS",
                                        [FAMILY_MUTE_BLIS] = "BLIS",
                                        [FAMILY_OPENMP] = NULL};
    const struct object *object = engine->object;
    copy(build->backend, names[engine->family] ?: object ? object->library_name : NULL);
    if (engine->family == FAMILY_MKL)
        describe_mkl(engine, build);
    if (engine->exports[OPENBLAS_CONFIG])
        copy_after(build->version, ASK(engine, OPENBLAS_CONFIG, const char *), "OpenBLAS ", " ");
    if (engine->exports[OPENBLAS_CORE])
        copy(build->kernel, ASK(engine, OPENBLAS_CORE, const char *));
    if (engine->family == FAMILY_BLIS)
        copy(build->version, ASK(engine, BLIS_VERSION, const char *));
    if (engine->exports[BLIS_KERNEL_ID] && engine->exports[BLIS_KERNEL_NAME])
        copy(build->kernel, FUNCTION(engine, BLIS_KERNEL_NAME,
                                     const char *(int))(ASK(engine, BLIS_KERNEL_ID, int)));
}

// A function of that name in anything but a LAPACK may be somebody's own.
static void describe_lapack(const struct roster_entry *library, struct library_build *build) {
    const struct object *object = library ? library->object : NULL;
    int64_t numbers[3] = {0};
    if (!object || !object->has_error_handler || !library->exports[LAPACK_VERSION])
        return;
    FUNCTION(library, LAPACK_VERSION, void(void *, void *, void *))(&numbers[0], &numbers[1],
                                                                    &numbers[2]);
    snprintf(build->lapack_version, sizeof build->lapack_version, "%hu.%hu.%hu",
             (uint16_t)numbers[0], (uint16_t)numbers[1], (uint16_t)numbers[2]);
}

// Sites know a build by its address, so each is kept for good. One thread asks at a time, because
// OpenBLAS answers in a static buffer. The others go on without.
static const struct library_build *build_of(const struct roster_entry *library,
                                            const struct roster_entry *engine) {
    static struct library_build builds[MAX_BUILDS];
    static size_t count;
    static atomic_flag is_asking;
    if (atomic_flag_test_and_set(&is_asking))
        return NULL;
    struct library_build build = {0};
    if (engine)
        describe_engine(engine, &build);
    else
        roster_flexiblas_backend(library, build.backend, sizeof build.backend);
    // A LAPACK has its own version, whichever BLAS is under it.
    describe_lapack(library->core || library->exports[BLAS_PRODUCT] ? engine : library, &build);
    size_t i = 0;
    while (i < count && memcmp(&builds[i], &build, sizeof build) != 0)
        i++;
    if (i == count && count < MAX_BUILDS)
        builds[count++] = build;
    atomic_flag_clear(&is_asking);
    static const struct library_build unknown;
    return i < MAX_BUILDS ? &builds[i] : &unknown;
}

// FlexiBLAS and libblastrampoline can change their engines. The latter is slow to say which it has.
static bool may_have_switched(const struct roster_entry *library, flops_t bulk) {
    return (bulk >= BIG_CALL_FLOPS && library->exports[FLEXIBLAS_BACKEND]) ||
           (bulk >= LONG_CALL_FLOPS && library->exports[TRAMPOLINE_FORWARD]);
}

// Of a framework's operators, only these go to the BLAS inside it.
static bool reaches_blas(const struct operation *operation) {
    return !operation->is_operator ||
           (strstr(operation->routine, "mm") && operation->type &&
            (strstr(operation->type, "32") || strstr(operation->type, "64")));
}

// NULL if even a small call has to ask.
static const _Atomic uint32_t *settled_threads(const struct roster_entry *library,
                                               const struct roster_entry *engine) {
    if (library->exports[FLEXIBLAS_BACKEND] || library->exports[TRAMPOLINE_FORWARD] ||
        uses_openmp(engine))
        return NULL;
    return (const _Atomic uint32_t *)engine->exports[OPENBLAS_THREADS] ?: &engine->last_threads;
}

__attribute__((noinline)) static void ask(struct roster_entry *library,
                                          struct operation *operation) {
    struct roster_entry *engine = library->engine;
    const struct roster_entry *below = library->below;
    unsigned generation = roster_generation;
    if (library->generation != generation || (below && !roster_is_loaded(below)) ||
        may_have_switched(library, operation->bulk)) {
        struct roster_entry *found = roster_engine_of(library);
        if (found != engine) {
            library->settled_threads = NULL;
            library->build = NULL;
        }
        library->engine = engine = found;
        library->generation = generation;
    }
    // The threads come first, since BLIS cannot name its kernel before it has started.
    if (engine) {
        operation->threads = threads_of(engine, operation->bulk >= BIG_CALL_FLOPS);
        if (engine->last_threads != operation->threads)
            engine->last_threads = operation->threads;
    }
    operation->build = library->build;
    if (!operation->build && reaches_blas(operation) &&
        (operation->build = build_of(library, engine))) {
        library->build = operation->build;
        library->settled_threads = engine ? settled_threads(library, engine) : NULL;
    }
}

static void inquire(const struct object *object, struct operation *operation) {
    struct roster_entry *library = object->inquiry;
    const _Atomic uint32_t *threads = library->settled_threads;
    if (threads && operation->bulk < BIG_CALL_FLOPS) {
        operation->threads = *threads;
        operation->build = library->build;
    } else {
        ask(library, operation);
    }
}

void inquiry_prepare(struct object *object, const struct elf_file *file) {
    object->inquiry = roster_add(object, file);
    object->inquire = object->inquiry ? inquire : NULL;
}
