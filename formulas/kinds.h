// The kinds of work that a report tells apart. A site's kind follows from its routine, so profiles
// of every release have them.
#pragma once

enum work_kind { KIND_DENSE, KIND_FFT, KIND_SPARSE, KIND_OTHER, KIND_COUNT };

extern const char *const kind_names[KIND_COUNT];

// Work that a program declares has no type.
enum work_kind kind_of_work(const char *routine, const char *type);
