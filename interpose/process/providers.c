#include "interpose/process/providers.h"

#include <errno.h>
#include <stdio.h>

#include "interpose/backends/blas/blas.h"
#include "interpose/backends/blind/blind.h"
#include "interpose/backends/cuda/cuda.h"
#include "interpose/backends/dnnl/dnnl.h"
#include "interpose/backends/torch/torch.h"
#include "interpose/bind/bind.h"
#include "interpose/charge/account.h"
#include "interpose/join/wake.h"
#include "interpose/process/copies.h"
#include "interpose/process/hooks/hooks.h"
#include "interpose/site/intern.h"
#include "interpose/site/python/python.h"
#include "interpose/site/unwind.h"
#include "interpose/state/run.h"

static void found(struct object *object) {
    disarm_if_copy(object);
    blas_notice(object);
    system_notice(object);
    torch_notice(object);
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[0] == '_' && name[1] == 'Z')
        return torch_claim(object, name, hook);
    python_notice(object, name);
    return cuda_claim(object, name, hook) || blas_claim(object, name, hook) ||
           system_claim(object, name, hook) || dnnl_claim(object, name, hook) ||
           blind_claim(object, name, hook) ||
           (object == torch_object && torch_claim(object, name, hook));
}

static void refuse_if_budgeted(const struct object *object, const char *cause) {
    if (!run.starting_up || !run_has_budget())
        return;
    static char message[PATH_MAX + 300];
    snprintf(message, sizeof message,
             "calls to %s cannot be caught: %s. The budget cannot be enforced, so the program is "
             "not started. Link its BLAS dynamically, or run it without a budget.",
             object->path, cause);
    run_refuse_to_start(message);
}

static void report_trouble(const struct object *object) {
    if (!object->has_math && strcmp(object->soname, "libc.so.6") == 0) {
        run_warn("unbound",
                 "The C library could not be hooked: %s. Calls after a longjmp, and some "
                 "libraries and children, may be missed.",
                 object->trouble);
        return;
    }
    refuse_if_budgeted(object, object->trouble);
    run_warn("unbound", "Calls to or from %s may not be counted: %s.", object->path,
             object->trouble);
}

static void loaded(struct object *object, const struct elf_file *file) {
    unwind_forget();
    // The other back ends have named their libraries by now.
    const char *hidden = object->library_name ? NULL : blas_hidden_in(object, file);
    if (blind_inspect(object, file) || object->has_math || hidden || object == torch_object)
        wake_now();
    torch_note_loaded(object);
    if (object->has_math) {
        run.has_math = true;
        object->library_name = object->library_name ?: blas_library_name(object);
        for (int i = 0; i < run.chain.depth; i++)
            intern_library(run.chain.ledgers[i], object);
    }
    go_inspect(object, file);
    if (run.has_math)
        python_keep_frames_mapped();
    if (object->trouble)
        report_trouble(object);
    if (hidden && object->is_executable)
        refuse_if_budgeted(object, "it has a BLAS statically linked and stripped");
    if (hidden)
        run_warn("hidden_blas", "%s %s", object->path, hidden);
}

static void unloaded(const struct object *object) {
    unwind_forget();
    blas_note_unloaded(object);
    cuda_note_unloaded(object);
    python_note_unloaded(object);
    torch_note_unloaded(object);
    dnnl_note_unloaded(object);
    if (object->seen_in_stack || object->has_math)
        accounts_forget_sites();
}

static void overwhelmed(void) {
    run_warn("unbound", "Too many libraries are loaded at once. The later ones are not counted.");
}

void providers_scan(void) {
    static const struct bind_client client = {found, claim, loaded, unloaded, overwhelmed};
    if (run.has_withdrawn)
        return;
    int error = errno;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    loader_note_scan();
    bind_scan(&client);
    pthread_setcancelstate(cancellation, NULL);
    errno = error;
}
