#include "cli/sample/record.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "cli/sample/python.h"
#include "cli/sample/window.h"
#include "ledger/samples.h"

// What a thread is taken to run, for a guess at its FLOPs. docs/unseen.md has the calibration.
#define INSTRUCTIONS_PER_NANOSECOND 6

// The first places are all kept. Later ones must be hit twice in a short while, as those of a hot
// loop are. The rest is counted by its module, so that a long run takes no more memory.
#define FREE_PLACES 1024
#define MOST_PLACES 8192
#define RECENT_PLACES 1024

// A process that has not lived this long may well be gone in a moment, and its code with it.
#define YOUTH (50 * MILLISECOND)

// Whether a thread that runs this code is likely to be working for another's counted call: it is
// one of a BLAS's own pool, or of an OpenMP team.
static bool is_workers_code(const struct ledger *ledger, const struct mapping *mapping) {
    static const char *const runtimes[] = {"libgomp",  "libomp",     "libiomp", "libtbb",
                                           "libc.so",  "libpthread", "libm.so", "libmkl_",
                                           "libsleef", "libflopspy", "[vdso]"};
    if (!mapping || !mapping->path)
        return true;
    const char *name = base_name(mapping->path);
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (starts_with(name, runtimes[i]))
            return true;
    // A program with a BLAS linked into it holds the user's loops too.
    return strstr(name, ".so") && ledger_has_library(ledger, mapping->path);
}

// From memory, where generated code is too. Where that may not be read, the file has to do.
static struct window read_window(const struct target *target, const struct mapping *mapping,
                                 uint64_t address) {
    uint8_t code[2 * WINDOW_REACH];
    uint64_t from =
        address - mapping->start > WINDOW_REACH ? address - WINDOW_REACH : mapping->start;
    ssize_t size = (ssize_t)target_read(target, from, code, sizeof code);
    int file = !size && mapping->path ? open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0) {
        size = pread(file, code, sizeof code, (off_t)(mapping->offset + from - mapping->start));
        close(file);
    }
    return window_at(code, size > 0 ? (size_t)size : 0, address - from);
}

static bool is_admitted(struct ledger *ledger, const struct frame_key *frames, size_t size) {
    static uint64_t recent[RECENT_PLACES];
    if (find_entry(ledger, LIST_STACKS, frames, size))
        return true;
    uint64_t hash = hash_bytes(frames, size);
    bool is_repeat = recent[hash % RECENT_PLACES] == hash;
    recent[hash % RECENT_PLACES] = hash;
    uint32_t count = ledger->sampling.places;
    // A small ledger is for the counts first.
    if ((count >= FREE_PLACES && !is_repeat) || count >= MOST_PLACES ||
        ledger->used > ledger->size / 4)
        return false;
    ledger->sampling.places++;
    return true;
}

static struct sample_counts *counts_of(struct ledger *ledger, struct frame_key frames[2],
                                       struct sample_key key) {
    size_t size = (frames[1].function ? 2 : 1) * sizeof *frames;
    if (!is_admitted(ledger, frames, size)) {
        frames[0].offset = 0;
        size = sizeof *frames;
    }
    key.stack = intern(ledger, LIST_STACKS, frames, size);
    ledger_ref entry = key.stack ? intern_with_data(ledger, LIST_SAMPLES, &key, sizeof key,
                                                    sizeof(struct sample_counts))
                                 : 0;
    return entry_data(ledger_at(ledger, entry));
}

bool sample_record(struct ledger *ledger, const struct sample *sample) {
    struct target *target = target_of(sample->pid, sample->tid);
    bool is_young = target->last_used - target->first_used < YOUTH;
    struct thread_id id = target_thread_id(target, sample->tid);
    struct whereabouts at = intervals_look_up(ledger, id, sample->time);
    struct mapping *mapping =
        at.is_in_call ? NULL : target_mapping(target, sample->tid, sample->address);
    if (at.is_in_call || (at.may_work_for_call && is_workers_code(ledger, mapping))) {
        ledger->sampling.nanoseconds_in_calls += sample->nanoseconds;
        return is_young;
    }
    struct frame_key frames[2] = {0};
    struct window window = {0};
    if (mapping) {
        window = read_window(target, mapping, sample->address);
        if (window.flops)
            frames[1] = python_line_of(target, ledger, id, sample);
        mapping_examine(mapping, target, ledger);
        frames[0].module = mapping->module;
        frames[0].offset = mapping->path ? sample->address - mapping->base + 1 : 0;
    }
    // A pool's thread that does no arithmetic between calls is only waiting for the next.
    bool may_be_small = at.process_has_unmarked_calls && (at.makes_calls || window.flops);
    struct sample_key key = {.is_under_python = target->interpreter != NULL,
                             .may_be_in_call = may_be_small || at.may_work_for_call};
    struct sample_counts *counts = counts_of(ledger, frames, key);
    if (counts) {
        counts->samples++;
        counts->nanoseconds += sample->nanoseconds;
    }
    if (counts && window.flops) {
        counts->arithmetic_nanoseconds += sample->nanoseconds;
        counts->likely_flops +=
            sample->nanoseconds * INSTRUCTIONS_PER_NANOSECOND * window.flops / window.instructions;
    }
    return is_young || (window.flops && key.is_under_python);
}
