#include "report/model/hints.h"

#include <stdlib.h>

#include "base/system.h"
#include "formulas/kinds.h"
#include "report/model/builds.h"
#include "report/model/describe.h"
#include "report/model/groups.h"
#include "report/model/peak.h"
#include "report/model/transposes.h"
#include "settings/settings.h"

#define MOST_HINTS 4

// A hint is about at least a tenth of the run, and enough time to notice.
#define LEAST_SHARE 10
#define LEAST_TIME (20 * MILLISECOND)

#define MANY_CALLS 1000
#define TINY_FLOPS 10000
#define TINY_BYTES 8192
#define FAST_ENOUGH 3
#define TINY_FLOPS_ON_GPU 10000000
// What a call is taken to cost outside the routine.
#define PYTHON_CALL_NANOSECONDS 500
#define GPU_LAUNCH_NANOSECONDS 5000

// With fewer FLOPs a byte, a call waits for memory, whatever its kernel.
#define KERNEL_BOUND 2

// FFT libraries have kernels for small factors, and larger ones cost them several times as much.
#define LARGEST_EASY_FACTOR 31
#define LONGEST_FFT_JUDGED ((uint64_t)1 << 32)

#define MANY_PLANS 10

#define FAR_UNDER 10
// Without a measured bandwidth, only a shape of this many FLOPs a byte is judged.
#define SURELY_COMPUTE_BOUND 8

struct hinter {
    const struct profile *profile;
    struct list hints;
    bool has_fast_blas;
};

static bool matters(const struct profile *profile, uint64_t nanoseconds) {
    return profile->nanoseconds && nanoseconds >= LEAST_TIME &&
           nanoseconds >= profile->nanoseconds / LEAST_SHARE;
}

static void add_hint(struct hinter *hinter, struct hint hint) {
    list_push_copy(hinter->profile->arena, &hinter->hints, &hint, sizeof hint);
}

static void add_time(struct text *text, const struct profile *profile, uint64_t nanoseconds) {
    text_format(text, "%s in a run of %s", as_duration(nanoseconds).text,
                as_duration(profile->nanoseconds).text);
}

static bool is_named(const struct profile_library *library, const char *const *names) {
    for (; library && library->name && *names; names++)
        if (strcmp(library->name, *names) == 0)
            return true;
    return false;
}

// The reference LAPACK is as fast as the BLAS under it.
static bool is_unoptimised(const struct hinter *hinter, const struct profile_library *library) {
    static const char *const blas[] = {"reference BLAS", "R's BLAS", "GSL CBLAS", NULL};
    static const char *const above[] = {"reference CBLAS", "reference LAPACK", "R's LAPACK",
                                        "LAPACKE", NULL};
    return is_named(library, blas) || (!hinter->has_fast_blas && is_named(library, above));
}

static bool is_tiny(struct tally tally) {
    return tally.flops / TINY_FLOPS < tally.calls;
}

// Of the site's calls that a better library would speed up.
static struct tally unoptimised_part(const struct hinter *hinter, const struct profile_site *site,
                                     const struct profile_library **library) {
    struct tally sum = {0};
    LIST_FOR_EACH(struct profile_part, part, site->parts) {
        if (!is_tiny(part->tally) && is_unoptimised(hinter, part->library)) {
            tally_add(&sum, part->tally);
            *library = *library ?: part->library;
        }
    }
    return sum;
}

static void hint_reference_blas(struct hinter *hinter) {
    const struct profile *profile = hinter->profile;
    const struct profile_library *library = NULL;
    struct group sum = {0};
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        struct tally part = unoptimised_part(hinter, site, &library);
        if (!part.calls)
            continue;
        struct group whole = group_of_site(profile, site);
        struct group some = group_of_some(profile, &whole, part);
        group_add(&sum, &some);
    }
    uint64_t nanoseconds = sum.tally.nanoseconds;
    if (!library || !matters(profile, nanoseconds))
        return;
    struct text text = {.arena = profile->arena};
    text_add_between(&text, "The reference BLAS is in use, through ",
                     library->path ?: library->name, ". Its calls took ");
    add_time(&text, profile, nanoseconds);
    if (rate_state_of(&sum) == RATE_KNOWN)
        text_format(&text, ", at %s GFLOP/s", as_gigaflop_rate(sum.timed_flops, nanoseconds).text);
    text_add(&text, ". Link OpenBLAS, BLIS or MKL, whose matrix products are many times as fast.");
    add_hint(hinter, (struct hint){"reference_blas", text_string(&text), NULL, nanoseconds});
}

// A framework's other operators do not go to its BLAS.
static bool depends_on_kernel(const struct profile_site *site) {
    const struct profile_shape *shape = site->shapes.count ? site->shapes.items[0] : NULL;
    return (routine_find(site->routine, strlen(site->routine)) || strstr(site->routine, "mm")) &&
           kind_of_work(site->routine, site->type) == KIND_DENSE &&
           !(shape && shape->tally.flops / KERNEL_BOUND < shape_bytes(site, shape));
}

static void hint_old_kernel(struct hinter *hinter, const struct profile_library *library) {
    const struct profile *profile = hinter->profile;
    const char *remedy = old_kernel_remedy(library);
    if (!remedy)
        return;
    uint64_t nanoseconds = 0;
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        LIST_FOR_EACH(struct profile_part, part, site->parts) {
            if (part->library == library && !is_tiny(part->tally) && depends_on_kernel(site))
                nanoseconds += part->tally.nanoseconds;
        }
    }
    if (!matters(profile, nanoseconds))
        return;
    struct text text = {.arena = profile->arena};
    const struct profile_build *build = &library->build;
    text_format(&text,
                "%s ran its %s kernel on a processor with %s, which allows a far faster one. Those "
                "calls took ",
                build->backend, build->kernel, build->vectors);
    add_time(&text, profile, nanoseconds);
    text_format(&text, ". %s", remedy);
    add_hint(hinter, (struct hint){"old_kernel", text_string(&text), NULL, nanoseconds});
}

static void describe_call(struct text *text, const struct profile_site *site,
                          const struct profile_shape *shape) {
    text_add_printable(text, site->routine);
    text_add_between(text, *shape->text ? " " : "", shape->text, " at ");
    place_describe(text, &site->place);
}

static void hint_tiny_calls(struct hinter *hinter, const struct profile_site *site,
                            const struct profile_shape *shape) {
    struct tally tally = shape->tally;
    if (tally.calls < MANY_CALLS || tally.calls > UINT64_MAX / GPU_LAUNCH_NANOSECONDS ||
        (site->device ? tally.flops / TINY_FLOPS_ON_GPU >= tally.calls : !is_tiny(tally)))
        return;
    bool is_python = site->place.file && !site->place.module;
    uint64_t each = site->device ? GPU_LAUNCH_NANOSECONDS : is_python ? PYTHON_CALL_NANOSECONDS : 0;
    uint64_t nanoseconds = tally.nanoseconds + each * (uint64_t)tally.calls;
    if (!matters(hinter->profile, nanoseconds) ||
        (!site->device && shape_bytes(site, shape) / TINY_BYTES >= tally.calls))
        return;
    // A kernel that was made for its size leaves little to gain.
    flops_t one_core = site->device ? 0 : site_peak(hinter->profile, site).one_core;
    if (one_core && flops_multiply(tally.flops, SECOND) / nanoseconds > one_core / FAST_ENOUGH)
        return;
    struct text text = {.arena = hinter->profile->arena};
    describe_call(&text, site, shape);
    text_format(&text, " is called %s times, for %s FLOPs each. That took about ",
                as_grouped(tally.calls).text, as_grouped(tally.flops / tally.calls).text);
    add_time(&text, hinter->profile, nanoseconds);
    if (each)
        text_format(&text, ", taking %s a call for %s", as_duration(each).text,
                    site->device ? "its launch" : "Python");
    text_add(&text, ". Stack the operands into one larger or batched call.");
    add_hint(hinter, (struct hint){"tiny_calls", text_string(&text), site, nanoseconds});
}

// What is left of a number without its factors up to `largest`.
static uint64_t without_factors(uint64_t number, uint64_t largest) {
    for (uint64_t factor = 2; factor <= largest; factor++)
        while (number % factor == 0)
            number /= factor;
    return number;
}

static uint64_t next_easy_length(uint64_t length) {
    uint64_t best = UINT64_MAX;
    for (uint64_t fives = 1; fives < 5 * length; fives *= 5) {
        for (uint64_t threes = fives; threes < 5 * length; threes *= 3) {
            uint64_t each = threes;
            while (each < length)
                each *= 2;
            best = each < best ? each : best;
        }
    }
    return best;
}

static void hint_awkward_length(struct hinter *hinter, const struct profile_site *site,
                                const struct profile_shape *shape) {
    bool is_whole_site = shape->tally.calls == site->tally.calls;
    uint64_t nanoseconds =
        (site->device && is_whole_site ? site->on_device : shape->tally).nanoseconds;
    // A cosine or sine transform may be done as an FFT that is one point longer or shorter.
    if (!strcasestr(site->routine, "fft") || !starts_with(shape->text, "n=") ||
        !matters(hinter->profile, nanoseconds))
        return;
    for (char *at = (char *)shape->text + 1; *at == '=' || *at == 'x';) {
        uint64_t length = strtoull(at + 1, &at, 10);
        if (!length || length > LONGEST_FFT_JUDGED ||
            without_factors(length, LARGEST_EASY_FACTOR) == 1)
            continue;
        struct text text = {.arena = hinter->profile->arena};
        describe_call(&text, site, shape);
        text_format(
            &text,
            " has the length %s, whose large prime factor makes it several times as slow. It took ",
            as_integer(length).text);
        add_time(&text, hinter->profile, nanoseconds);
        text_format(&text, ". If the data may be padded, %s has only small factors.",
                    as_integer(next_easy_length(length)).text);
        add_hint(hinter, (struct hint){"awkward_length", text_string(&text), site, nanoseconds});
        return;
    }
}

// Each shape needs a plan of its own, or one for each direction.
static void hint_replanning(struct hinter *hinter, const struct profile_site *site) {
    struct tally planning = site->planning;
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (!shape->text)
            return;
    }
    if (planning.calls < site->tally.calls / MANY_PLANS ||
        planning.calls < (flops_t)MANY_PLANS * site->shapes.count * site->parts.count ||
        !site->shapes.count || !matters(hinter->profile, planning.nanoseconds))
        return;
    struct text text = {.arena = hinter->profile->arena};
    describe_call(&text, site, site->shapes.items[0]);
    text_format(&text, " is planned anew for %s of its %s calls. Planning took ",
                as_grouped(planning.calls).text, as_grouped(site->tally.calls).text);
    add_time(&text, hinter->profile, planning.nanoseconds);
    text_add(&text, ". Make the plan once, and keep it.");
    add_hint(hinter, (struct hint){"replanning", text_string(&text), site, planning.nanoseconds});
}

// Factorisations and sparse products are far from the roof by nature.
static bool can_reach_roof(const struct profile_site *site) {
    const struct routine *routine = routine_find(site->routine, strlen(site->routine));
    return site->accuracy == ACCURACY_EXACT &&
           kind_of_work(site->routine, site->type) == KIND_DENSE &&
           !(routine && routine_formula(routine)->lapack);
}

// One core is the measure, so that a program is not blamed for using one. Zero if it is not known.
static flops_t roof_of(const struct profile *profile, const struct profile_site *site,
                       const struct profile_shape *shape, struct peak peak) {
    flops_t bytes = shape_bytes(site, shape);
    uint64_t bandwidth = site->device ? 0 : memory_peak(&profile->machine).one_core;
    flops_t least_intensity = site->device ? 32 * SURELY_COMPUTE_BOUND : SURELY_COMPUTE_BOUND;
    if (!bytes || !bandwidth)
        return bytes && shape->tally.flops / least_intensity >= bytes ? peak.one_core : 0;
    flops_t by_memory = flops_multiply(shape->tally.flops, bandwidth) / bytes;
    return by_memory < peak.one_core ? by_memory : peak.one_core;
}

static bool ran_old_kernel(const struct profile_site *site) {
    LIST_FOR_EACH(struct profile_part, part, site->parts) {
        if (old_kernel_remedy(part->library))
            return depends_on_kernel(site);
    }
    return false;
}

static uint32_t most_threads(const struct profile_site *site) {
    uint32_t most = 0;
    LIST_FOR_EACH(struct profile_part, part, site->parts) {
        most = part->threads > most ? part->threads : most;
    }
    return most;
}

static void hint_under_roof(struct hinter *hinter, const struct profile_site *site,
                            const struct profile_shape *shape) {
    const struct profile *profile = hinter->profile;
    // A GPU's time is known only for the whole site.
    bool is_whole_site = shape->tally.calls == site->tally.calls;
    struct tally tally = site->device && is_whole_site ? site->on_device : shape->tally;
    const struct profile_library *library = NULL;
    if (!matters(profile, tally.nanoseconds) || tally.flops / BIG_CALL_FLOPS < tally.calls ||
        !can_reach_roof(site) || unoptimised_part(hinter, site, &library).calls ||
        ran_old_kernel(site))
        return;
    struct peak peak = site_peak(profile, site);
    flops_t roof = roof_of(profile, site, shape, peak);
    if (flops_multiply(tally.flops, SECOND) / tally.nanoseconds >= roof / FAR_UNDER)
        return;
    struct text text = {.arena = profile->arena};
    describe_call(&text, site, shape);
    text_format(&text, " runs at %s GFLOP/s, where its shape allows %s on %s (%s). It took ",
                as_gigaflop_rate(tally.flops, tally.nanoseconds).text,
                as_gigaflop_rate(roof, SECOND).text, site->device ? "this GPU" : "one core",
                peak_source_name(peak.source));
    add_time(&text, profile, tally.nanoseconds);
    const struct machine *machine = &profile->machine;
    uint32_t threads = most_threads(site);
    if (threads > 1 && (flops_t)threads * (machine->ranks ?: 1) > machine->cores)
        text_format(&text, ", with %u threads%s on %u core%s", threads,
                    machine->ranks > 1 ? " for each rank" : "", machine->cores,
                    machine->cores == 1 ? "" : "s");
    text_add(&text, site->device ? ". Look for sizes that are no multiple of 8, or a shared GPU."
                                 : ". Look for more threads than cores, a type that this processor "
                                   "lacks, denormal numbers or wide strides.");
    add_hint(hinter, (struct hint){"under_roof", text_string(&text), site, tally.nanoseconds});
}

// Calls that are too few in each of their transposes may be enough together.
static void hint_shapes(struct hinter *hinter, const struct profile_site *site,
                        void (*hint)(struct hinter *, const struct profile_site *,
                                     const struct profile_shape *)) {
    size_t count = hinter->hints.count;
    LIST_FOR_EACH(struct profile_shape, shape, site->shapes) {
        if (shape->text)
            hint(hinter, site, shape);
    }
    if (hinter->hints.count > count)
        return;
    struct list sums = shapes_by_sizes(hinter->profile->arena, site);
    LIST_FOR_EACH(struct profile_shape, sum, sums) {
        if (sum->text && sums.count < site->shapes.count)
            hint(hinter, site, sum);
    }
}

static bool is_weightier(const void *a, const void *b) {
    return ((const struct hint *)a)->nanoseconds > ((const struct hint *)b)->nanoseconds;
}

struct list hints_for(const struct profile *profile) {
    static const char *const fast[] = {"OpenBLAS", "MKL", "BLIS", "ATLAS", "FlexiBLAS", NULL};
    struct hinter hinter = {.profile = profile};
    LIST_FOR_EACH(struct profile_library, library, profile->libraries) {
        hinter.has_fast_blas |= is_named(library, fast);
    }
    hint_reference_blas(&hinter);
    LIST_FOR_EACH(struct profile_library, library, profile->libraries) {
        hint_old_kernel(&hinter, library);
    }
    LIST_FOR_EACH(struct profile_site, site, profile->sites) {
        // Declared work has no type, and no time.
        if (!site->type)
            continue;
        hint_shapes(&hinter, site, hint_tiny_calls);
        hint_shapes(&hinter, site, hint_under_roof);
        if (kind_of_work(site->routine, site->type) == KIND_FFT)
            hint_shapes(&hinter, site, hint_awkward_length);
        hint_replanning(&hinter, site);
    }
    list_sort(profile->arena, &hinter.hints, is_weightier);
    hinter.hints.count = hinter.hints.count < MOST_HINTS ? hinter.hints.count : MOST_HINTS;
    return hinter.hints;
}
