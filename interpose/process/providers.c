#include "interpose/process/providers.h"

#include "interpose/backend/backend.h"
#include "interpose/backend/claims.h"
#include "interpose/charge/account.h"
#include "interpose/join/wake.h"
#include "interpose/process/copies.h"
#include "interpose/process/hooks/hooks.h"
#include "interpose/site/intern.h"
#include "interpose/site/python/python.h"
#include "interpose/site/r/r.h"
#include "interpose/site/unwind.h"
#include "interpose/state/debug.h"
#include "interpose/state/run.h"

static void found(struct object *object) {
    disarm_if_copy(object);
    system_notice(object);
    TELL_BACKENDS(found, object);
}

static bool claim(struct object *object, const char *name, struct hook *hook) {
    if (name[0] == '_' && name[1] == 'Z')
        return backends_claim(object, name, hook);
    if (name[0] == 'R' && r_claim(object, name, hook))
        return true;
    python_notice(object, name);
    return backends_claim(object, name, hook) || system_claim(object, name, hook);
}

static void detoured(const struct binding *binding, const char *name, bool is_made) {
    IF_DEBUGGING(debug_detour(binding, name, is_made));
}

static void report_trouble(const struct object *object) {
    if (!object->has_math && strcmp(object->soname, "libc.so.6") == 0) {
        run_warn("unbound",
                 "The C library could not be hooked: %s. Calls after a longjmp, and some "
                 "libraries and children, may be missed.",
                 object->trouble);
        return;
    }
    if (object->is_listed || !object->incidental_name)
        refuse_if_budgeted(object, object->trouble);
    run_warn("unbound", "Calls to or from %s may not be counted: %s.", object->path,
             object->trouble);
}

static void loaded(struct object *object, const struct elf_file *file) {
    unwind_forget();
    if (object->has_math)
        wake_now();
    if (!object->is_listed && !object->library_name)
        object->library_name = object->incidental_name;
    TELL_BACKENDS(loaded, object, file);
    if (object->has_math)
        run.has_math = true;
    for (int i = 0; object->is_listed && i < run.chain.depth; i++)
        intern_library(run.chain.ledgers[i], object);
    IF_DEBUGGING(debug_object(object, file));
    IF_DEBUGGING(debug_state());
    go_inspect(object, file);
    if (run.has_math)
        python_keep_frames_mapped();
    if (object->trouble)
        report_trouble(object);
}

static void linked(const struct object *object) {
    IF_DEBUGGING(debug_imports(object));
}

static void unloaded(const struct object *object) {
    unwind_forget();
    python_note_unloaded(object);
    r_note_unloaded(object);
    library_functions_forget();
    TELL_BACKENDS(unloaded, object);
    if (object->seen_in_stack || object->has_math || object->library_name)
        accounts_forget_sites();
}

static void overwhelmed(void) {
    run_warn("unbound", "Too many libraries are loaded at once. The later ones are not counted.");
}

void providers_scan(void) {
    static const struct bind_client client = {found,  claim,    detoured,   loaded,
                                              linked, unloaded, overwhelmed};
    if (run.has_withdrawn)
        return;
    KEEP_ERRNO();
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    debug_init();
    IF_DEBUGGING(debug_state());
    loader_note_scan();
    bind_scan(&client);
    pthread_setcancelstate(cancellation, NULL);
}
