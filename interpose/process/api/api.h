// What the public interface and the Python package's private one share. Functions that return an
// int return 0 or an errno value.
#pragma once

#include "interpose/backend/offer.h"
#include "interpose/charge/measure.h"
#include "report/collect/snapshot.h"
#include "report/model/profile.h"

// Whether this process is in a run, which in the quiet mode it now joins.
bool api_is_ready(void);

// Gives this process a record of its own, so that what it does from now on is known to be its.
struct coverage api_coverage(bool with_workers);

int api_add_flops(const char *name, flops_t flops, uintptr_t caller, bool is_indirect);
int api_write_profile(const char *pattern);
int api_budget_exceeded(void);

// Fills a profile with what happened in the span.
void api_collect(struct profile *profile, const struct span *span);
