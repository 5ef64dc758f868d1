/* Measuring from inside a C or C++ program.
 *
 * The header is all that it takes: nothing is linked. Run without flopspy, each function does
 * nothing and returns zero. None of them can lift FLOP_BUDGET, and none changes errno.
 *
 *     flopspy_region_begin("solve");
 *     dgesv_(&n, &nrhs, a, &n, pivots, b, &n, &info);
 *     flopspy_region_end();
 *     printf("%g FLOPs so far\n", flopspy_read(FLOPSPY_PROCESS).flops);
 */
#ifndef FLOPSPY_H
#define FLOPSPY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum flopspy_extent {
    FLOPSPY_PROCESS, /* this process, with its forks and workers */
    FLOPSPY_RUN      /* all the processes of its run */
};

struct flopspy_totals {
    double flops;       /* rounded above 2^53 */
    uint64_t flops_low; /* exactly flops_high * 2^64 + flops_low */
    uint64_t flops_high;
    uint64_t calls;
};

typedef void flopspy_callback(void *data);

/* How the functions below reach the library. Later releases only add to its end. */
struct flopspy_interface {
    size_t size;
    void (*read)(int extent, struct flopspy_totals *totals);
    void (*region_begin)(const char *name);
    int (*region_end)(void);
    void (*step)(void);
    void (*pause)(void);
    int (*resume)(void);
    int (*budget_begin)(double flops, flopspy_callback *callback, void *data);
    int (*budget_end)(int budget);
    int (*budget_exceeded)(void);
    int (*add_flops)(const char *name, double flops);
    int (*write_profile)(const char *path);
    /* For a binding, whose own frames stand between the caller and the library. */
    int (*add_flops_indirectly)(const char *name, double flops);
};

extern const struct flopspy_interface flopspy_table __attribute__((weak, visibility("default")));

/* The library's version, such as "0.2.0". Its address is null without the library. */
__attribute__((weak, visibility("default"))) const char *flopspy_version(void);

/* Always inlined, so that the library sees the line that called. */
#define FLOPSPY_INLINE static __inline__ __attribute__((always_inline, unused))

FLOPSPY_INLINE const struct flopspy_interface *flopspy_library_(void) {
#if defined(__x86_64__) && !defined(__PIC__)
    /* In position-dependent code, the linker would settle the address as null. */
    const struct flopspy_interface *table;
    __asm__(".weak flopspy_table\n\t"
            "{movq flopspy_table@GOTPCREL(%%rip), %0|mov %0, [rip + flopspy_table@GOTPCREL]}"
            : "=r"(table));
    return table;
#elif defined(__aarch64__) && !defined(__PIC__)
    const struct flopspy_interface *table;
    __asm__(".weak flopspy_table\n\t"
            "adrp %0, :got:flopspy_table\n\t"
            "ldr %0, [%0, :got_lo12:flopspy_table]"
            : "=r"(table));
    return table;
#else
    return &flopspy_table;
#endif
}

/* Whether the library is loaded. */
FLOPSPY_INLINE int flopspy_is_present(void) {
    return flopspy_library_() ? 1 : 0;
}

/* What has been counted so far. */
FLOPSPY_INLINE struct flopspy_totals flopspy_read(enum flopspy_extent extent) {
    struct flopspy_totals totals = {0, 0, 0, 0};
    if (flopspy_is_present())
        flopspy_library_()->read(extent, &totals);
    return totals;
}

/* Regions nest, and belong to the calling thread. The name is copied. */
FLOPSPY_INLINE void flopspy_region_begin(const char *name) {
    if (flopspy_is_present())
        flopspy_library_()->region_begin(name);
}

/* Returns EINVAL if the thread has no region open. */
FLOPSPY_INLINE int flopspy_region_end(void) {
    return flopspy_is_present() ? flopspy_library_()->region_end() : 0;
}

/* Marks the end of one step. The report gives the mean of all but the first. */
FLOPSPY_INLINE void flopspy_step(void) {
    if (flopspy_is_present())
        flopspy_library_()->step();
}

/* Leaves this process's calls out of the totals. They still spend FLOP_BUDGET. Pauses nest. */
FLOPSPY_INLINE void flopspy_pause(void) {
    if (flopspy_is_present())
        flopspy_library_()->pause();
}

/* Returns EINVAL if counting is not paused. */
FLOPSPY_INLINE int flopspy_resume(void) {
    return flopspy_is_present() ? flopspy_library_()->resume() : 0;
}

/* Begins a budget for this process and its forks. It refuses no call. `callback`, unless null, is
 * called once, on the thread that made it, after this process's first call that ends past the
 * budget. Returns a handle, or -EINVAL or -ENOMEM. */
FLOPSPY_INLINE int flopspy_budget_begin(double flops, flopspy_callback *callback, void *data) {
    return flopspy_is_present() ? flopspy_library_()->budget_begin(flops, callback, data) : 0;
}

/* Returns 1 if the budget was exceeded. */
FLOPSPY_INLINE int flopspy_budget_end(int budget) {
    return flopspy_is_present() ? flopspy_library_()->budget_end(budget) : 0;
}

/* Returns 1 once FLOP_BUDGET, or an open budget that covers this process, has been exceeded. */
FLOPSPY_INLINE int flopspy_budget_exceeded(void) {
    return flopspy_is_present() ? flopspy_library_()->budget_exceeded() : 0;
}

/* Counts one call of a kernel of your own. Returns EINVAL if the name or the count is none. */
FLOPSPY_INLINE int flopspy_add_flops(const char *name, double flops) {
    int error = flopspy_is_present() ? flopspy_library_()->add_flops(name, flops) : 0;
    __asm__ __volatile__(""); /* a tail call would hide the caller */
    return error;
}

/* Saves what this process and its forks have done so far. The path may hold the fields of
 * FLOPSPY_OUTPUT. Returns 0 or an errno value. */
FLOPSPY_INLINE int flopspy_write_profile(const char *path) {
    return flopspy_is_present() ? flopspy_library_()->write_profile(path) : 0;
}

#undef FLOPSPY_INLINE

#ifdef __cplusplus
}
#endif

#endif
