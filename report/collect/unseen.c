#include "report/collect/unseen.h"

#include "ledger/samples.h"
#include "report/collect/stacks.h"
#include "report/model/elementwise.h"
#include "report/model/outside.h"
#include "report/model/verdict.h"

// Reading debugging information can take longer than a short program runs. So only the hottest
// arithmetic gets lines, and only the modules that matter get functions.
#define MOST_LINES 128
#define LEAST_PERCENT_FOR_LINES 2
#define LEAST_PERCENT_FOR_FUNCTIONS 5
#define LEAST_SAMPLES 3

#define LEAST_TIME_ADVISED (500 * MILLISECOND)

struct module_samples {
    uint64_t all;
    uint64_t arithmetic;
};

static ledger_ref stack_of(const struct entry *entry) {
    return ((const struct sample_key *)entry->key)->stack;
}

static const struct frame_key *instruction_of(const struct ledger *ledger,
                                              const struct entry *entry) {
    return entry_key(ledger, stack_of(entry));
}

// dgemm_kernel_HASWELL, ddot_k, dot_compute.
static bool is_named_for_routine(const char *function) {
    for (const char *word = function; *word; word += *word == '_') {
        size_t length = strcspn(word, "_.");
        char typed[ROUTINE_NAME_SIZE] = "d";
        if (length < sizeof typed - 1)
            memcpy(typed + 1, word, length);
        if (length && (routine_find(word, length) || routine_find(typed, strlen(typed))))
            return true;
        word += length + (word[length] == '.');
    }
    return false;
}

static bool holds_any(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

// Of a static FFTW or libgfortran: t3fv_32, r2cfII_8, matmul_r8_avx2.
static bool is_linked_in_kernel(const char *function) {
    static const char *const starts[] = {"n1",  "n2",   "t1", "t2", "t3",  "q1",
                                         "r2c", "hc2c", "hf", "hb", "e01", "e10"};
    const char *size = strchr(function, '_');
    bool ends_in_size = size && size[1] && !size[1 + strspn(size + 1, "0123456789")];
    for (size_t i = 0; ends_in_size && i < sizeof starts / sizeof *starts; i++)
        if (starts_with(function, starts[i]))
            return true;
    return starts_with(function, "fftw") ||
           (starts_with(function, "matmul_") && strspn(function + strlen("matmul_"), "rci") == 1);
}

// Small calls leave no trace of when they ran, and a pool's threads none at all.
static bool is_code_of_calls(const struct ledger *ledger, const struct place *place) {
    static const char *const others_of_mkl[] = {"mkl_vml", "mkl_vsl", "mkl_pds", NULL};
    // All their arithmetic is counted, or warned of by name.
    static const char *const counted_modules[] = {
        "fftw", "petsc", "xsmm", "gfortran", "pocketfft", "duccfft", "_sparsetools", NULL};
    static const char *const own_loops[] = {
        "matmul", "sum_of_products", "vecdot", "matvec", "vecmat", "_dot", NULL};
    const char *module = base_name(place->module ?: "");
    const char *function = place->function ?: "";
    if (holds_any(function, others_of_mkl))
        return false;
    if (starts_with(function, "mkl_") ||
        (starts_with(module, "libmkl_") && !*function && !strstr(module, "vml")))
        return true;
    if (starts_with(module, "_multiarray_umath") && holds_any(function, own_loops))
        return true;
    if (strcmp(module, UNNAMED_GENERATED_CODE) == 0)
        return ledger->has_generated_kernels;
    if (!place->module || !ledger_has_library(ledger, place->module))
        return false;
    bool is_only_blas =
        starts_with(module, "lib") &&
        (strstr(module, "blas") || strstr(module, "lapack") || strstr(module, "blis"));
    return is_only_blas || holds_any(module, counted_modules) || is_named_for_routine(function) ||
           is_linked_in_kernel(function);
}

static bool counts_a_runtime(const struct profile *profile) {
    LIST_FOR_EACH(struct profile_library, library, profile->libraries) {
        if (library->name &&
            (strcmp(library->name, "JAX") == 0 || strcmp(library->name, "TensorFlow") == 0))
            return true;
    }
    return false;
}

static void add_entry(struct profile *profile, const struct ledger *ledger,
                      const struct entry *entry, struct list places, struct list *outside) {
    const struct sample_key *key = (const struct sample_key *)entry->key;
    const struct sample_counts *counts = entry_data(entry);
    struct unseen_place more = {.nanoseconds = counts->nanoseconds,
                                .arithmetic_nanoseconds = counts->arithmetic_nanoseconds,
                                .likely_flops = counts->likely_flops};
    struct place *last = places.count ? places.items[places.count - 1] : NULL;
    if (last && last->file && !last->module) {
        more.script = *last;
        places.count--;
    }
    if (!places.count)
        return;
    // What was inlined is known by the function that holds it, and shown at the user's line.
    const struct place *holder = places.items[places.count - 1];
    if (((key->may_be_in_call || ledger->detail_lost) && is_code_of_calls(ledger, holder)) ||
        (is_runtimes_product(holder) && counts_a_runtime(profile))) {
        profile->unseen.nanoseconds_in_calls += more.nanoseconds;
        return;
    }
    more.place = user_place(places);
    more.place = place_is_users(&more.place) ? more.place : *holder;
    more.is_elementwise = place_is_elementwise(holder, key->is_under_python);
    more.place.function = kernel_name(profile->arena, more.place.function);
    profile->unseen.samples += counts->samples;
    profile->unseen.nanoseconds += more.nanoseconds;
    profile->unseen.arithmetic_nanoseconds += more.arithmetic_nanoseconds;
    list_push_copy(profile->arena, outside, &more, sizeof more);
}

struct callers {
    struct place script;
    bool are_several;
};

static struct callers *callers_of(struct arena *arena, struct map *functions,
                                  const struct place *place) {
    struct text key = {.arena = arena};
    text_format(&key, "%s %s", place->module ?: "", place->function ?: "");
    return map_get(arena, functions, text_string(&key), key.length, sizeof(struct callers),
                   &(bool){false});
}

// Only some samples have a line of Python. If a function's all have the same, so have the rest.
static void complete_scripts(struct arena *arena, struct list outside) {
    struct map functions = {0};
    LIST_FOR_EACH(struct unseen_place, each, outside) {
        struct callers *callers =
            each->script.file ? callers_of(arena, &functions, &each->place) : NULL;
        if (!callers)
            continue;
        // Both texts are the ledger's, which has each only once.
        callers->are_several |=
            callers->script.file && (callers->script.file != each->script.file ||
                                     callers->script.line != each->script.line);
        callers->script = each->script;
    }
    LIST_FOR_EACH(struct unseen_place, each, outside) {
        const struct callers *callers = functions.count && each->place.function
                                            ? callers_of(arena, &functions, &each->place)
                                            : NULL;
        if (callers && !callers->are_several)
            each->script = callers->script;
    }
}

static struct module_samples *samples_of(struct arena *arena, struct map *modules,
                                         const struct frame_key *frame) {
    static struct module_samples none;
    return map_get(arena, modules, &frame->module, sizeof frame->module, sizeof none,
                   &(bool){false})
               ?: &none;
}

static bool is_hotter(const void *a, const void *b) {
    return ((const struct sample_counts *)entry_data(a))->arithmetic_nanoseconds >
           ((const struct sample_counts *)entry_data(b))->arithmetic_nanoseconds;
}

static bool is_at_least(uint64_t samples, uint64_t percent, uint64_t total) {
    return samples >= LEAST_SAMPLES && samples * 100 >= percent * total;
}

static void add_places(struct profile *profile, const struct ledger *ledger, resolver *resolve) {
    struct arena *arena = profile->arena;
    struct list entries = {0};
    struct map modules = {0};
    uint64_t total = 0;
    LEDGER_FOR_EACH(struct entry, entry, ledger, LIST_SAMPLES) {
        const struct sample_counts *counts = entry_data(entry);
        struct module_samples *module = samples_of(arena, &modules, instruction_of(ledger, entry));
        module->all += counts->samples;
        module->arithmetic += counts->arithmetic_nanoseconds ? counts->samples : 0;
        total += counts->samples;
        list_push(arena, &entries, entry);
    }
    list_sort(arena, &entries, is_hotter);
    struct stack_resolver lines = {.arena = arena, .ledger = ledger};
    struct stack_resolver functions = lines;
    struct list with_lines = {0};
    struct list others = {0};
    LIST_FOR_EACH(struct entry, entry, entries) {
        const struct frame_key *frame = instruction_of(ledger, entry);
        const struct module_samples *module = samples_of(arena, &modules, frame);
        const struct sample_counts *counts = entry_data(entry);
        bool gets_line = frame->offset && counts->arithmetic_nanoseconds &&
                         with_lines.count < MOST_LINES &&
                         is_at_least(module->arithmetic, LEAST_PERCENT_FOR_LINES, total);
        list_push(arena, gets_line ? &with_lines : &others, entry);
        if (gets_line)
            stacks_want(&lines, stack_of(entry));
        else if (frame->offset && (module->arithmetic >= LEAST_SAMPLES ||
                                   is_at_least(module->all, LEAST_PERCENT_FOR_FUNCTIONS, total)))
            stacks_want(&functions, stack_of(entry));
    }
    LIST_FOR_EACH(struct module, module, functions.modules) {
        module->needs_no_lines = true;
    }
    stacks_resolve(&lines, resolve);
    stacks_resolve(&functions, resolve);
    struct list outside = {0};
    LIST_FOR_EACH(struct entry, entry, with_lines) {
        add_entry(profile, ledger, entry, stacks_places(&lines, stack_of(entry)), &outside);
    }
    LIST_FOR_EACH(struct entry, entry, others) {
        add_entry(profile, ledger, entry, stacks_places(&functions, stack_of(entry)), &outside);
    }
    complete_scripts(arena, outside);
    LIST_FOR_EACH(struct unseen_place, each, outside) {
        profile_add_unseen(profile, *each);
    }
}

void unseen_collect(struct profile *profile, const struct ledger *ledger, resolver *resolve) {
    if (!ledger->sampling.method)
        return;
    profile->unseen.method = sample_method_name(ledger->sampling.method);
    profile->unseen.nanoseconds_in_calls = ledger->sampling.nanoseconds_in_calls;
    add_places(profile, ledger, resolve);
    profile_sort_outside(profile);
    profile_judge_unseen(profile);
}

void unseen_advise(struct profile *profile, const struct ledger *ledger, bool is_block) {
    profile->how_to_sample = is_block ? NULL : entry_key(ledger, ledger->sampling.obstacle);
    if (ledger->supervisor.pid || ledger->settings.sample == SAMPLE_OFF)
        return;
    uint64_t all = profile->cpu_nanoseconds ?: profile->nanoseconds;
    uint64_t in_calls =
        profile->cpu_nanoseconds ? profile->cpu_nanoseconds_in_calls : profile->total.nanoseconds;
    // The host only starts a GPU's work, so its time says nothing.
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        if (site->device)
            return;
    }
    if (all >= LEAST_TIME_ADVISED && in_calls < all / 2)
        profile->how_to_sample = "Most of the time lay outside counted calls. To see whether that "
                                 "was arithmetic, start the program with: flopspy run --";
}
