// TensorFlow and Keras on the CPU. A kernel is told its operator and attributes when it is made,
// and is seen each time that it runs, so loops and branches are exact.
//
// A graph's kernels run on a pool of threads, while the thread that started it waits. They are
// shown at that thread's line of Python, and in its region.
#include <sched.h>

#include "interpose/backend/cpp.h"
#include "interpose/backends/tensorflow/operators.h"
#include "interpose/charge/regions.h"

#define MAKE_KERNEL "_ZN10tensorflow8OpKernelC"
#define COMPUTE "_ZN10tensorflow16ThreadPoolDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE"
#define FRAMEWORK "libtensorflow_framework."

#define MOST_RUN_WORDS 13

static const struct blind_spot unknown = {"A TensorFlow that flopspy does not recognise",
                                          "Use TensorFlow 2, and the newest flopspy."};
static const struct blind_spot earlier = {"A TensorFlow kernel from before flopspy was imported",
                                          "Import flopspy first."};
static const struct blind_spot compiled = {
    "TensorFlow's XLA", "Set jit_compile=False. Keras also uses XLA for grouped convolutions."};
static const struct blind_spot on_gpu = {"TensorFlow on a GPU",
                                         "Only its calls to NVIDIA's libraries count."};
static const struct blind_spot lite = {"TensorFlow Lite", LOWER_BOUND};

static const struct watched_name unseen[] = {
    {"_ZN10tensorflow18XlaLocalLaunchBase12ComputeAsyncE", &compiled},
    {"_ZN10tensorflow8XlaRunOp7ComputeE", &compiled},
    {"_ZN10tensorflow13BaseGPUDevice7ComputeE", &on_gpu},
    {"_ZN6tflite4impl11Interpreter6InvokeEv", &lite},
    {0},
};

// Only those that multiply. A later kernel at the same address replaces or removes the entry.
static struct handle_table kernels = {.value_size = sizeof(struct kernel)};
static const struct object *_Atomic library; // that is being scanned, if it is one of TensorFlow's
static bool has_maker, has_computer;
static _Atomic bool was_late;

static void *on_make_kernel(struct binding *binding, struct call_frame *frame) {
    KEEP_ERRNO();
    void *construction = frame_pointer(frame, 1);
    char name[96];
    struct kernel kernel;
    if (!api_is_whole() || !operator_name_read(construction, name, sizeof name)) {
        blind_spot_warn_for_good(&unknown);
        *name = '\0';
    }
    bool multiplies = *name && kernel_read(construction, name, &kernel);
    HOLD_BRIEF_LOCK();
    struct kernel *kept =
        multiplies || was_late ? handle_add(&kernels, frame_pointer(frame, 0)) : NULL;
    if (kept)
        *kept = multiplies ? kernel : (struct kernel){0};
    else
        handle_remove(&kernels, frame_pointer(frame, 0));
    return binding->real;
}

// A thread of Python that waits for TensorFlow. Its frames hold still until it goes on, which it
// does only once no kernel is reading them.
struct waiter {
    struct origin origin;
    struct regions regions;
    struct waiter *earlier;
    _Atomic int readers;
    pid_t pid;
};

static struct waiter *waiters; // the latest first
static __thread unsigned own_waits;
static __thread struct waiter *borrowed;
static __thread struct regions own_regions;

static void remove_waiter(const struct waiter *waiter) {
    HOLD_BRIEF_LOCK();
    struct waiter **link = &waiters;
    while (*link && *link != waiter)
        link = &(*link)->earlier;
    if (*link)
        *link = waiter->earlier;
}

static void *on_run(struct binding *binding, struct call_frame *frame) {
    struct waiter waiter;
    if (!python_object || !run.chain.depth ||
        !python_capture(&waiter.origin.python, !run.stacks_from))
        return binding->real;
    waiter.origin.in_backward = false;
    waiter.regions = run.has_regions ? regions_for_team() : (struct regions){0};
    waiter.readers = 0;
    waiter.pid = run.pid;
    {
        HOLD_BRIEF_LOCK();
        waiter.earlier = waiters && waiters->pid == run.pid ? waiters : NULL;
        waiters = &waiter;
    }
    own_waits++;
    arch_call(binding->real, frame, binding->hook.words);
    own_waits--;
    remove_waiter(&waiter);
    while (waiter.readers && waiter.pid == run.pid)
        sched_yield();
    return NULL;
}

static void give_back(void) {
    if (borrowed) {
        thread.origin = NULL;
        if (borrowed->regions.depth) {
            thread.regions = own_regions;
            thread.is_team_member = false;
        }
        borrowed->readers--;
        borrowed = NULL;
    }
}

static __thread const struct kernel *running_kernel;
static void (*_Atomic real_compute)(void *device, void *kernel, void *context);
static struct binding *_Atomic after_recording;

static void compute_after_recording(void *device, void *kernel, void *context) {
    give_back();
    real_compute(device, kernel, context);
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    (void)binding;
    KEEP_ERRNO();
    return kernel_describe(running_kernel, frame_pointer(frame, 2), operation);
}

static bool recall(const void *address, struct kernel *kernel) {
    HOLD_BRIEF_LOCK();
    const struct kernel *kept = handle_find(&kernels, address);
    if (kept)
        *kernel = *kept;
    if (kept && kept->formula && !own_waits && !thread.origin && waiters &&
        waiters->pid == run.pid) {
        borrowed = waiters;
        borrowed->readers++;
        thread.origin = &borrowed->origin;
        if (borrowed->regions.depth) {
            own_regions = thread.regions;
            thread.regions = borrowed->regions;
            thread.is_team_member = true;
        }
    }
    return kept;
}

static void *on_compute(struct binding *binding, struct call_frame *frame) {
    struct kernel kernel;
    if (is_unheeded(binding) || !after_recording)
        return binding->real;
    bool is_known = recall(frame_pointer(frame, 1), &kernel);
    if (!is_known && was_late && is_named_like_a_product(cpp_class_name(frame_pointer(frame, 1))))
        blind_spot_warn(&earlier);
    if (!is_known || !kernel.formula)
        return binding->real;
    running_kernel = &kernel;
    void *next = backend_handle(after_recording, frame, describe, FAILS_BY_HANDLER);
    running_kernel = NULL;
    return next;
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    static struct name_filter filter = {.table = unseen};
    if (object != library)
        return false;
    if (*name == 'T') {
        *hook = (struct hook){.handle = on_run, .words = MOST_RUN_WORDS};
        return strcmp(name, "TFE_Execute") == 0 || strcmp(name, "TF_SessionRun") == 0;
    }
    if (starts_with(name, MAKE_KERNEL) && name[strlen(MAKE_KERNEL)] &&
        starts_with(name + strlen(MAKE_KERNEL) + 1, "EPNS_20OpKernelConstructionE")) {
        *hook = (struct hook){.handle = on_make_kernel};
        return has_maker = true;
    }
    if (strcmp(name, COMPUTE) == 0) {
        *hook = (struct hook){.handle = on_compute, .words = 3, .is_math = true};
        object->library_name = "TensorFlow";
        return has_computer = true;
    }
    return tripwire_hook(filter_find(&filter, name), hook);
}

static void note_found(struct object *object) {
    const char *name = base_name(object->path);
    bool is_part =
        starts_with(name, "libtensorflow") || starts_with(name, "_pywrap_tensorflow_internal.");
    library = is_part ? object : NULL;
    has_maker = has_computer = false;
}

static bool needs_framework(const struct object *object) {
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(object->base + object->segments[i].p_vaddr);
        for (; object->segments[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED &&
                starts_with(object->names + entry->d_un.d_val, FRAMEWORK))
                return true;
    }
    return false;
}

static void note_loaded(struct object *object, const struct elf_file *file) {
    (void)file;
    if (object != library)
        return;
    api_note_loaded(object);
    was_late |= run.is_catching_up;
    if (has_maker && has_computer && !after_recording) {
        real_compute = object_function(object, COMPUTE);
        after_recording =
            binding_create(object, compute_after_recording, &(struct hook){.words = 3});
        if (after_recording)
            return;
    }
    const char *name = base_name(object->path);
    // The other libraries leave the kernels' base to that one, unless all is linked into one.
    if (has_maker || has_computer || starts_with(name, FRAMEWORK) ||
        starts_with(name, "libtensorflowlite") || !needs_framework(object))
        blind_spot_warn_for_good(strstr(name, "lite") ? &lite : &unknown);
}

static void note_unloaded(const struct object *object) {
    api_note_unloaded(object);
    if (object_contains(object, (uintptr_t)real_compute))
        after_recording = NULL;
}

const struct backend tensorflow_backend = {.name = "TensorFlow",
                                           .initials = "T",
                                           .claim = claim,
                                           .claims_cpp = true,
                                           .found = note_found,
                                           .loaded = note_loaded,
                                           .unloaded = note_unloaded};
