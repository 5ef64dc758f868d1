// A process may be given this library twice, as by a module file and by pip. Each copy would count
// the other's calls again, so only the one that was loaded first does anything.
#pragma once

#include "interpose/bind/object.h"

bool is_later_copy(void);

// For an object that is being loaded. Release 0.2.0 would not stand aside by itself.
void disarm_if_copy(const struct object *object);
