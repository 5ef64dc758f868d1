// The highest rate that is believed of a site.
//
// A count comes from a call's arguments, and the call may do far less: an eigensolver whose matrix
// is diagonal already, or a product whose alpha is zero. The count stands, but divided by the time
// it gives a rate that the machine cannot reach. No such rate is shown.
#pragma once

#include "report/model/profile.h"

// What stands in its place in a table, and the note that goes with it.
#define ABOVE_PEAK_MARK "*"
#define ABOVE_PEAK_NOTE \
    "* would be above the peak: those calls did less than their count, as when a routine ends " \
    "early."

// In FLOPs a second. Zero if any rate is believed, as on a GPU whose peak is not known.
flops_t site_ceiling(const struct profile *profile, const struct profile_site *site);

// For all the work of a profile's hosts together. Zero with a GPU, since their number is not known.
flops_t run_ceiling(const struct profile *profile);

bool uses_gpu(const struct profile *profile);

// The least time that the work can have taken.
flops_t nanoseconds_at_ceiling(flops_t flops, flops_t ceiling);

static inline bool is_above_ceiling(struct tally tally, flops_t ceiling) {
    return nanoseconds_at_ceiling(tally.flops, ceiling) > tally.nanoseconds;
}

// Turbo can pass a peak by this much. A higher share of it is not shown.
static inline bool is_believable_share(flops_t part, flops_t peak) {
    return part <= flops_add(peak, peak / 2);
}
