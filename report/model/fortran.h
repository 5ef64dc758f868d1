// Fortran's module procedures are named solver::step, whichever compiler built them.
#pragma once

#include "base/text.h"

// That name for a compiler's symbol, or else the symbol itself, which may be NULL. A clone or an
// OpenMP body counts as the procedure that it came from.
const char *fortran_demangle(struct arena *arena, const char *symbol);

// The same, unless the symbol's file, which may be NULL, is one of C or C++.
const char *fortran_demangle_in(struct arena *arena, const char *symbol, const char *file);

// The procedure without its module and host, as release 0.2 named it where it had lines. The names
// of other languages come back whole.
const char *fortran_bare_name(const char *function);

// The procedure as gfortran spells it, or NULL if it is none of a module.
const char *fortran_symbol(struct arena *arena, const char *function);
