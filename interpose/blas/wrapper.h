// The body of the typed wrappers that generate.py writes, one for each layout of arguments.
#pragma once

#include "interpose/blas/signature.h"
#include "interpose/quick.h"

typedef uintptr_t word;

// Passes on a float, a double or either kind of complex value, all of which come back in the first
// two floating-point registers.
typedef struct {
    double first;
    double second;
} floats;

#define UNPARENTHESISE(...) __VA_ARGS__

// No BLAS routine takes more than two floating-point values. The stub puts the binding in the
// eighth. `parameters` and `arguments` are lists in parentheses; the key's values follow.
#define WRAPPER(name, result, parameters, arguments, ...) \
    static result name(UNPARENTHESISE parameters, double f0, double f1, double f2, double f3, \
                       double f4, double f5, double f6, double f7) { \
        ABANDON_CALL_ON_UNWIND(); \
        (void)f6; \
        const struct binding *binding = binding_from_float(f7); \
        uintptr_t caller = (uintptr_t)__builtin_return_address(0); \
        if (__builtin_expect(!thread.nesting.running, 1)) { \
            const int64_t key[] = {__VA_ARGS__}; \
            if (!quick_enter(binding, caller, key, sizeof key / sizeof *key)) { \
                result (*slow)(UNPARENTHESISE parameters, double, double, double, double, double, \
                               double, double, double) = (void *)arch_enter_from_wrapper; \
                __asm__("" : "+r"(slow)); /* hides the change of type from the compiler */ \
                return slow(UNPARENTHESISE arguments, f0, f1, f2, f3, f4, f5, \
                            float_from_address(caller), f7); \
            } \
            result value = ((result(*)(UNPARENTHESISE parameters, double, double))binding->real)( \
                UNPARENTHESISE arguments, f0, f1); \
            quick_leave(); \
            return value; \
        } \
        return ((result(*)(UNPARENTHESISE parameters, double, double))binding->real)( \
            UNPARENTHESISE arguments, f0, f1); \
    }
