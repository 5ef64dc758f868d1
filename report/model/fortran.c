// libiberty knows no Fortran, and the library must name these without it. For step() in solver:
//
//     gfortran     __solver_MOD_step    __solver.submodule_MOD_step
//     ifort, ifx   solver_mp_step_      solver.submodule_mp_step_    solver_mp_step_IP_inner_
//     flang        _QMsolverPstep       _QMsolverSsubmodulePstep     _QMsolverFstepPinner
//
// Names are in lower case, so capitals are the compiler's. So is all from a dot after the name.
// nvfortran's solver_step_ cannot be told from a plain subroutine, and needs debugging information.
#include "report/model/fortran.h"

#include "base/system.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_$"

static bool ends_at(const char *end) {
    return !*end || *end == '.';
}

// Adds a name, or several that dots join. Returns false if the text is something else.
static bool add_names(struct text *name, const char *start, const char *end) {
    for (; start < end; start++) {
        size_t length = strspn(start, NAME_CHARACTERS);
        length = length < (size_t)(end - start) ? length : (size_t)(end - start);
        if (*start < 'a' || *start > 'z' || (start + length < end && start[length] != '.'))
            return false;
        text_add(name, name->length ? "::" : "");
        text_add_bytes(name, start, length);
        if ((start += length) == end)
            return true;
    }
    return false;
}

static bool read_gnu(struct text *name, const char *symbol) {
    const char *mark = starts_with(symbol, "__") ? strstr(symbol, "_MOD_") : NULL;
    if (!mark)
        return false;
    const char *procedure = mark + strlen("_MOD_");
    return add_names(name, symbol + 2, mark) &&
           add_names(name, procedure, strchrnul(procedure, '.'));
}

static bool read_intel(struct text *name, const char *symbol) {
    // -standard-semantics makes it capital.
    const char *mark = strstr(symbol, "_MP_") ?: strstr(symbol, "_mp_");
    if (!mark)
        return false;
    const char *procedure = mark + strlen("_mp_");
    const char *end = strchrnul(procedure, '.') - 1;
    const char *inner = strstr(procedure, "_IP_");
    // An OpenMP body of ifort is L_solver_mp_step__LINE__par_region0_2_0.
    if (starts_with(symbol, "L_") && (end = strstr(procedure, "__par_"))) {
        symbol += 2;
        while (end[-1] >= '0' && end[-1] <= '9')
            end--;
        end -= 2;
    }
    if (!end || *end != '_' || !add_names(name, symbol, mark))
        return false;
    return inner && inner < end
               ? add_names(name, procedure, inner) && add_names(name, inner + strlen("_IP_"), end)
               : add_names(name, procedure, end);
}

static bool read_flang(struct text *name, const char *symbol) {
    if (!starts_with(symbol, "_QM"))
        return false;
    for (const char *tag = symbol + 2, *end; *tag && strchr("MSFP", *tag); tag = end) {
        end = tag + 1 + strspn(tag + 1, NAME_CHARACTERS);
        if (!add_names(name, tag + 1, end))
            return false;
        if (*tag == 'P')
            return ends_at(end);
    }
    return false;
}

const char *fortran_demangle(struct arena *arena, const char *symbol) {
    static bool (*const readers[])(struct text *, const char *) = {read_gnu, read_intel,
                                                                   read_flang};
    for (size_t i = 0; symbol && i < sizeof readers / sizeof *readers; i++) {
        struct text name = {.arena = arena};
        if (readers[i](&name, symbol) && name.length)
            return name.bytes;
    }
    return symbol;
}

const char *fortran_demangle_in(struct arena *arena, const char *symbol, const char *file) {
    bool is_c = file && starts_with(strrchr(file, '.') ?: "", ".c");
    return is_c ? symbol : fortran_demangle(arena, symbol);
}

// A C++ name has its parameters.
const char *fortran_bare_name(const char *function) {
    const char *colon = function ? strrchr(function, ':') : NULL;
    return colon && colon > function && colon[-1] == ':' &&
                   !function[strspn(function, NAME_CHARACTERS ":")]
               ? colon + 1
               : function;
}

const char *fortran_symbol(struct arena *arena, const char *function) {
    const char *bare = fortran_bare_name(function);
    if (bare == function)
        return NULL;
    struct text symbol = {.arena = arena};
    text_add(&symbol, "__");
    for (const char *c = function; c < bare - 2; c += *c == ':' ? 2 : 1)
        text_add_bytes(&symbol, *c == ':' ? "." : c, 1);
    text_format(&symbol, "_MOD_%s", bare);
    return text_string(&symbol);
}
