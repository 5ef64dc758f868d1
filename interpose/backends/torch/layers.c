#include "interpose/backends/torch/layers.h"

#include "interpose/backend/offer.h"
#include "interpose/backends/torch/dispatcher.h"
#include "interpose/backends/torch/host_python.h"
#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/charge/measure.h"
#include "interpose/charge/regions.h"
#include "interpose/state/run.h"
#include "ledger/layers.h"
#include "ledger/regions.h"

extern const char layers_source[];

static _Atomic bool is_loaded;

// A bit for each open range, the innermost lowest: whether it is a region.
static __thread uint64_t ranges;

static bool is_asked(void) {
    for (int i = 0; i < run.chain.depth; i++)
        if (run.chain.ledgers[i]->settings.layers)
            return true;
    return false;
}

// Fills in `handle`, and returns the layer in the innermost run. Without room it is its parent.
static ledger_ref define(ledger_ref *handle, const ledger_ref *parent, const char *name,
                         const char *class_name, const char *shapes, uint64_t parameters) {
    KEEP_ERRNO();
    ledger_ref layer = 0;
    for (int i = 0; i < run.chain.depth; i++) {
        struct ledger *ledger = run.chain.ledgers[i];
        struct layer_key key = {parameters, parent ? parent[i] : 0, intern_text(ledger, name),
                                intern_text(ledger, class_name)};
        layer = intern_layer(ledger, &key);
        handle[i] = layer ?: key.parent;
        struct layer_notes *notes = entry_data(ledger_at(ledger, layer));
        if (!notes)
            ledger->detail_lost = true;
        else if (shapes)
            notes->shapes = intern_text(ledger, shapes);
    }
    return layer;
}

static void enter(const ledger_ref *handle, enum pass pass, bool is_call) {
    KEEP_ERRNO();
    for (int i = 0; i < run.chain.depth; i++) {
        ledger_ref layer = thread.regions.layer[i] = handle ? handle[i] : 0;
        struct visits *visits =
            is_call && layer ? intern_visits(run.chain.ledgers[i], layer, run_process(i, false))
                             : NULL;
        if (visits)
            visits->count++;
    }
    thread.regions.pass = pass;
    regions_note_labels();
}

// NULL ends the innermost.
static void mark_range(const char *name) {
    KEEP_ERRNO();
    if (!name) {
        if (ranges & 1)
            region_end();
        ranges >>= 1;
        return;
    }
    bool is_wanted = is_asked() || (run.chain.depth && measure_has_layers(run.chain.depth - 1));
    ranges = ranges << 1 | is_wanted;
    if (is_wanted)
        region_begin(*name ? name : "unnamed");
}

static void warn_of_failure(void) {
    run_warn("unknown_layers",
             "flopspy could not follow some of the modules, so work may be under the wrong layer. "
             "The total is whole. FLOPSPY_DEBUG=1 says what failed.");
}

static void load_layers(void) {
    if (atomic_exchange(&is_loaded, true))
        return;
    KEEP_ERRNO();
    host_python_run(
        &(struct host_module){"_flopspy_layers",
                              layers_source,
                              true,
                              {MAX_RUN_DEPTH, (uintptr_t)define, (uintptr_t)enter,
                               (uintptr_t)mark_range, (uintptr_t)warn_of_failure, is_asked()}});
    dispatcher_watch_ranges(mark_range);
}

OFFER(load_layers, load_layers);

void layers_start_if_asked(void) {
    if (is_asked())
        load_layers();
}
