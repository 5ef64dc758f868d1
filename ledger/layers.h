// The modules of a neural network, each under the one that called it. A module that two others
// share is there twice. Visits count how often each ran.
#pragma once

#include "ledger/records.h"

// Recomputed work is forward work that checkpointing does again.
enum pass { PASS_FORWARD, PASS_BACKWARD, PASS_RECOMPUTED, PASS_COUNT };

struct layer_key {
    uint64_t parameters;
    ledger_ref parent;
    ledger_ref name;
    ledger_ref class_name;
    ledger_ref padding;
};

struct layer_notes {
    _Atomic ledger_ref shapes; // a text, of its first call in the latest block
};

// Zero if the ledger is full.
static inline ledger_ref intern_layer(struct ledger *ledger, const struct layer_key *key) {
    return key->name && key->class_name
               ? intern_with_data(ledger, LIST_LAYERS, key, sizeof *key, sizeof(struct layer_notes))
               : 0;
}
