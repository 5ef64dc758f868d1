// A report says how much CPU time lay outside counted calls, so it needs that of the whole run. The
// kernel keeps no such sum, so each process (a member of the run) hands in its own as it leaves.
#pragma once

#include "ledger/members.h"

// For the member's own process, at its end. It may be called twice.
void member_leave(struct ledger *ledger, struct member *member);

// Of the whole run so far. The kernel adds a process's time to its parent's only if that waits for
// it, and a process that is killed cannot tell its own. So there are two sums, each of which may
// fall short, and the larger is taken:
// - the live members with the children that they waited for, and the departed whom none waited for;
// - the own clocks of the members that compute, as last noted.
uint64_t members_cpu_time(struct ledger *ledger);

// Notes the members' clocks, in case they are killed.
void members_note_cpu_time(struct ledger *ledger);
