#include "interpose/backends/blas/roster.h"

#include <stdatomic.h>

#include "interpose/bind/redirect.h"

#define MAX_ENTRIES 64

_Atomic unsigned roster_generation = 1;
static struct roster_entry entries[MAX_ENTRIES];

#define FOR_EACH_ENTRY(each) \
    for (struct roster_entry *each = entries; each < entries + MAX_ENTRIES; each++) \
        if (each->object)

// PyTorch exports only the inner names of two of MKL's functions.
static const struct {
    const char *name;
    enum export export;
} known[] = {
    {"openblas_get_config", OPENBLAS_CONFIG},
    {"openblas_get_corename", OPENBLAS_CORE},
    {"gotoblas_corename", OPENBLAS_CORE},
    {"openblas_get_parallel", OPENBLAS_PARALLEL},
    {"blas_cpu_number", OPENBLAS_THREADS},
    {"MKL_Get_Version_String", MKL_VERSION_TEXT},
    {"MKL_Get_Version", MKL_VERSION},
    {"mkl_serv_get_version", MKL_VERSION},
    {"MKL_CBWR_Get", MKL_BRANCH},
    {"mkl_serv_cbwr_get", MKL_BRANCH},
    {"MKL_Get_Max_Threads", MKL_THREADS},
    {"MKL_Domain_Get_Max_Threads", MKL_DOMAIN_THREADS},
    {"bli_info_get_version_str", BLIS_VERSION},
    {"bli_arch_query_id", BLIS_KERNEL_ID},
    {"bli_arch_string", BLIS_KERNEL_NAME},
    {"bli_info_get_enable_threading", BLIS_HAS_THREADS},
    {"bli_thread_get_num_threads", BLIS_THREADS},
    {"bli_thread_get_jc_nt", BLIS_FIRST_WAYS},
    {"bli_thread_get_pc_nt", BLIS_FIRST_WAYS + 1},
    {"bli_thread_get_ic_nt", BLIS_FIRST_WAYS + 2},
    {"bli_thread_get_jr_nt", BLIS_FIRST_WAYS + 3},
    {"bli_thread_get_ir_nt", BLIS_LAST_WAYS},
    {"flexiblas_current_backend", FLEXIBLAS_BACKEND},
    {"lbt_get_forward", TRAMPOLINE_FORWARD},
    {"ilaver_", LAPACK_VERSION},
    {"omp_get_max_threads", OPENMP_THREADS},
    {"omp_in_parallel", OPENMP_IN_PARALLEL},
    {"dgemm_", BLAS_PRODUCT},
};

// Builds with 64-bit integers add a suffix.
static bool is_spelling_of(const char *name, const char *stem) {
    if (name[0] != stem[0] || name[1] != stem[1] || !starts_with(name, stem))
        return false;
    const char *rest = name + strlen(stem);
    return !*rest || strcmp(rest, "64_") == 0 || strcmp(rest, "_64") == 0;
}

static void note_export(struct roster_entry *entry, const char *name, void *address) {
    if (name[0] == 's' && starts_with(name, "scipy_"))
        name += strlen("scipy_");
    // Nearly every name fails this.
    if (!name[0] || !(strchr("oMmbfli", name[0]) || starts_with(name, "got") ||
                      (name[0] == 'd' && name[1] == 'g')))
        return;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (is_spelling_of(name, known[i].name))
            entry->exports[known[i].export] = address;
}

static void note_exports(struct roster_entry *entry, const struct object *object,
                         const struct elf_file *file) {
    // A BLAS that is linked into the program exports nothing.
    bool is_linked = object->is_executable && file->symbol_count;
    const Elf64_Sym *symbol = is_linked ? file->symbols : object->symbols;
    const Elf64_Sym *end = symbol + (is_linked ? file->symbol_count : object->symbol_count);
    for (; symbol < end; symbol++) {
        int type = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT) &&
            (!is_linked || symbol->st_name < file->names_size))
            note_export(entry, (is_linked ? file->names : object->names) + symbol->st_name,
                        (void *)(object->base + symbol->st_value));
    }
}

static bool is_named(const struct object *object, const char *name) {
    return object->library_name && strcmp(object->library_name, name) == 0;
}

static bool is_openmp(const struct object *object) {
    return starts_with(object->soname, "libgomp") || starts_with(object->soname, "libomp") ||
           starts_with(object->soname, "libiomp");
}

// libmkl_rt would call the loader to answer, and the others bear their engines' functions.
static bool only_dispatches(const struct roster_entry *entry, const struct object *object) {
    return entry->exports[FLEXIBLAS_BACKEND] || entry->exports[TRAMPOLINE_FORWARD] ||
           starts_with(object->soname, "libmkl_rt");
}

static enum family family_of(const struct roster_entry *entry, const struct object *object) {
    void *const *exports = entry->exports;
    if (is_openmp(object))
        return exports[OPENMP_THREADS] && exports[OPENMP_IN_PARALLEL] ? FAMILY_OPENMP : FAMILY_NONE;
    if (only_dispatches(entry, object))
        return FAMILY_NONE;
    if (exports[OPENBLAS_CORE] || exports[OPENBLAS_THREADS])
        return FAMILY_OPENBLAS;
    if (exports[MKL_THREADS] && exports[BLAS_PRODUCT])
        return FAMILY_MKL;
    if (exports[BLIS_THREADS] && exports[BLIS_VERSION])
        return FAMILY_BLIS;
    if (is_named(object, "BLIS"))
        return FAMILY_MUTE_BLIS;
    return is_named(object, "reference BLAS") || is_named(object, "R's BLAS") ||
                   is_named(object, "GSL CBLAS")
               ? FAMILY_REFERENCE
               : FAMILY_NONE;
}

struct roster_entry *roster_add(const struct object *object, const struct elf_file *file) {
    if (!object->is_listed && !is_openmp(object))
        return NULL;
    FOR_EACH_ENTRY(each) {
        if (each->object == object)
            return each;
    }
    struct roster_entry *entry = entries;
    while (entry < entries + MAX_ENTRIES && entry->object)
        entry++;
    if (entry == entries + MAX_ENTRIES)
        return NULL;
    memset(entry->exports, 0, sizeof entry->exports);
    note_exports(entry, object, file);
    entry->family = family_of(entry, object);
    // The program may hold the copy that is in use.
    if (entry->exports[OPENBLAS_THREADS])
        entry->exports[OPENBLAS_THREADS] =
            import_target(object, "blas_cpu_number") ?: entry->exports[OPENBLAS_THREADS];
    entry->core = entry->family == FAMILY_NONE || entry->family == FAMILY_REFERENCE
                      ? (uintptr_t)(import_target(object, "gotoblas")
                                        ?: import_target(object, "blas_cpu_number"))
                      : 0;
    entry->family = entry->core ? FAMILY_NONE : entry->family;
    entry->below = NULL;
    entry->engine = NULL;
    entry->build = NULL;
    entry->openmp = NULL;
    entry->openmp_searches = 0;
    entry->last_threads = 0;
    entry->settled_threads = NULL;
    entry->object = object;
    roster_generation++;
    return entry;
}

void roster_remove(const struct object *object) {
    FOR_EACH_ENTRY(each) {
        if (each->object == object) {
            each->object = NULL;
            roster_generation++;
        }
    }
}

static struct roster_entry *entry_at(const void *address) {
    const struct binding *binding = binding_of_stub(address);
    FOR_EACH_ENTRY(each) {
        const struct object *object = each->object;
        if (roster_is_loaded(each) && object &&
            (binding ? binding->object == object : object_contains(object, (uintptr_t)address)))
            return each;
    }
    return NULL;
}

static struct roster_entry *through_shim(struct roster_entry *entry) {
    return entry && entry->core ? entry_at((void *)entry->core) : entry;
}

// Of the libraries that pass the test, with shims counted as what they stand for.
static struct roster_entry *only_one(bool (*passes)(const struct roster_entry *, enum family),
                                     enum family family) {
    struct roster_entry *only = NULL;
    FOR_EACH_ENTRY(each) {
        if (!roster_is_loaded(each) || !passes(each, family))
            continue;
        if (only && only != through_shim(each))
            return NULL;
        only = through_shim(each);
    }
    return only;
}

static bool is_of(const struct roster_entry *entry, enum family family) {
    return entry->family == family;
}

// PyTorch keeps its own copy to itself.
static bool is_shared_mkl(const struct roster_entry *entry, enum family family) {
    return entry->family == family && entry->exports[MKL_DOMAIN_THREADS];
}

static bool is_blas(const struct roster_entry *entry, enum family family) {
    (void)family;
    return entry->exports[BLAS_PRODUCT];
}

void roster_flexiblas_backend(const struct roster_entry *library, char *name, size_t size) {
    int (*current)(char *, size_t) = library->exports[FLEXIBLAS_BACKEND];
    if (current)
        current(name, size);
}

static struct roster_entry *dispatched_to(const struct roster_entry *library) {
    // Of a routine with 64-bit integers, as Julia calls, or else 32-bit ones.
    void *(*forward)(const char *, int, int) = library->exports[TRAMPOLINE_FORWARD];
    for (int bits = 64; forward && bits >= 32; bits /= 2) {
        struct roster_entry *target = entry_at(forward("dgemm_", bits, 0));
        if (target && target != library)
            return target;
    }
    char name[32] = "";
    roster_flexiblas_backend(library, name, sizeof name);
    return strcasestr(name, "openblas") ? only_one(is_of, FAMILY_OPENBLAS)
           : strcasestr(name, "blis")   ? only_one(is_of, FAMILY_BLIS)
           : strcasestr(name, "mkl") || library->exports[MKL_VERSION_TEXT]
               ? only_one(is_shared_mkl, FAMILY_MKL)
               : NULL;
}

// An import that has not been used yet may still be unbound.
static struct roster_entry *next_below(const struct roster_entry *library) {
    const struct object *object = library->object;
    if (!object)
        return NULL;
    if (library->core)
        return entry_at((void *)library->core);
    if (only_dispatches(library, object))
        return dispatched_to(library);
    if (!is_named(object, "reference LAPACK") && !is_named(object, "R's LAPACK") &&
        !is_named(object, "LAPACKE") && !is_named(object, "reference CBLAS"))
        return NULL;
    void *product = import_target(object, "dgemm_");
    return product ? entry_at(product) : only_one(is_blas, FAMILY_NONE);
}

struct roster_entry *roster_engine_of(struct roster_entry *library) {
    // As in LAPACK, FlexiBLAS, libmkl_rt and MKL's interface layer.
    for (int depth = 0; library && depth < 4; depth++) {
        if (library->family)
            return library;
        struct roster_entry *below = next_below(library);
        library->below = below;
        library = below;
    }
    return NULL;
}

const struct roster_entry *roster_openmp_of(const struct roster_entry *engine) {
    const struct object *object = engine->object;
    void *bound = !object ? NULL
                          : import_target(object, "omp_get_max_threads")
                                ?: import_target(object, "omp_get_num_places");
    const struct roster_entry *runtime = bound ? entry_at(bound) : only_one(is_of, FAMILY_OPENMP);
    return runtime && runtime->family == FAMILY_OPENMP ? runtime : NULL;
}
