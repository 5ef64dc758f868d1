// A run that is still going: its rate, and one line on where it stands.
#pragma once

#include "ledger/ledger.h"
#include "report/model/machine.h"
#include "report/render/terminal.h"

#define LIVE_SAMPLES 64

struct live {
    struct ledger *ledger;
    size_t count;
    struct live_sample {
        flops_t flops;
        uint64_t time;
    } samples[LIVE_SAMPLES]; // a ring
};

void live_sample(struct live *live);
// Returns false if the rate is above the machine's peak, and so is not to be shown.
bool live_rate(const struct live *live, flops_t *rate);

// With all its cores, since the watcher's own say nothing of the run's.
struct machine live_machine(void);

// "41.2 GFLOP  23.5 GFLOP/s  [####------] 41.2% of 100 GFLOP  2:30 left", within the width.
void live_describe(struct text *line, const struct live *live, int width);

// "2:30", or "1:02:30".
void add_clock_time(struct text *text, flops_t seconds);

void metrics_write(struct live *live, bool is_running);
