// Turns the raw arguments of a BLAS or LAPACK call into one call description.
#include "interpose/backends/blas/blas.h"

#include <errno.h>

#include "interpose/backends/blas/convention.h"
#include "interpose/backends/blas/impostor.h"
#include "interpose/backends/blas/spelling.h"
#include "interpose/backends/torch/torch.h"
#include "interpose/charge/account.h"
#include "interpose/charge/charge.h"
#include "interpose/state/run.h"

#define CBLAS_LEFT 141
#define CBLAS_RIGHT 142
#define LARGEST_SELF_TEST 16
#define MISFITS_OF_AN_IMPOSTOR 100

// What a binding's state holds.
enum { STATE_FORM, STATE_WIDE, STATE_MISFITS };

struct reader {
    const struct call_frame *frame;
    const struct signature *signature;
    const struct routine *routine;
    const struct formula *formula;
    enum form form;
    bool wide;
};

static bool is_fortran(enum form form) {
    return form <= FORM_FORTRAN_RESULT_FIRST;
}

static int64_t integer_at(const struct reader *reader, int word, int64_t index) {
    const void *array = frame_pointer(reader->frame, (size_t)word);
    return reader->wide ? ((const int64_t *)array)[index] : ((const int32_t *)array)[index];
}

static inline int64_t integer(const struct reader *reader, int word) {
    if (is_fortran(reader->form))
        return integer_at(reader, word, 0);
    uintptr_t value = frame_word(reader->frame, (size_t)word);
    return reader->wide ? (int64_t)value : (int32_t)value;
}

// A character, or a value of a CBLAS enum. `group` is negative unless the argument is an array.
static int64_t option(const struct reader *reader, int word, int64_t group) {
    uintptr_t value = frame_word(reader->frame, (size_t)word);
    if (is_fortran(reader->form))
        return ((const uint8_t *)value)[group < 0 ? 0 : group];
    if (group >= 0)
        return ((const int32_t *)value)[group];
    return reader->form >= FORM_LAPACKE ? (uint8_t)value : (int32_t)value;
}

// By its bits, since comparing a NaN would raise a floating-point exception in the host.
static bool is_positive(const struct reader *reader, int place) {
    const void *value = is_fortran(reader->form) ? frame_pointer(reader->frame, (size_t)place)
                                                 : reader->frame->floats[place];
    if (data_types[reader->routine->type].is_single) {
        int32_t bits;
        memcpy(&bits, value, sizeof bits);
        return bits > 0;
    }
    int64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits > 0;
}

static int64_t as_letter(int64_t option) {
    if (option == CBLAS_LEFT || option == CBLAS_RIGHT)
        return option == CBLAS_LEFT ? 'L' : 'R';
    return option >= 'a' && option <= 'z' ? option - 'a' + 'A' : option;
}

// Reads the formula's arguments twice over: `raw` as a wrapper sees them, `values` as it needs
// them.
static void read_arguments(const struct reader *reader, int64_t group, int64_t *raw,
                           int64_t *values) {
    int64_t last_option = 0;
    for (int i = 0; i < reader->formula->argument_count; i++) {
        int word = reader->signature->arguments[i];
        enum argument_kind kind = reader->formula->kinds[i];
        if (kind == ARGUMENT_OPTION) {
            raw[i] = option(reader, word, group);
            values[i] = last_option = as_letter(raw[i]);
        } else if (kind == ARGUMENT_SIGN) {
            values[i] = raw[i] = is_positive(reader, word) ? '+' : '0';
        } else if (kind == ARGUMENT_INDEX && last_option != 'I') {
            values[i] = raw[i] = 0; // the caller need not have passed one
        } else {
            values[i] = raw[i] =
                group < 0 ? integer(reader, word) : integer_at(reader, word, group);
        }
    }
}

static bool is_workspace_query(const struct reader *reader) {
    const uint8_t *queries = reader->signature->queries;
    for (int i = 0; i < MAX_QUERY_WORDS && queries[i] != NO_WORD; i++)
        if (integer(reader, queries[i]) < 0)
            return true;
    return false;
}

static void describe_groups(const struct reader *reader, struct call *call) {
    const struct routine *routine = reader->routine;
    int64_t groups = integer(reader, reader->signature->group_count);
    int64_t batch = 0;
    call->flops = 0;
    for (int64_t group = 0; group < groups; group++) {
        int64_t size = integer_at(reader, reader->signature->batch_size, group);
        if (size <= 0)
            continue;
        int64_t raw[FORMULA_MAX_ARGUMENTS];
        read_arguments(reader, group, raw, call->sizes);
        call->flops = flops_add(call->flops,
                                flops_multiply(routine_price(routine, call->sizes), (flops_t)size));
        batch += size;
    }
    call->sizes[0] = groups;
    call->sizes[1] = batch;
    call->size_count = 2;
}

// Without a formula, a call is taken to be as big as a factorisation of its size.
static flops_t guess_bulk(const struct call *call) {
    flops_t n = call->size_count ? (flops_t)call->sizes[call->size_count - 1] : 1;
    return flops_multiply(n * n, call->size_count ? (flops_t)call->sizes[0] : 1);
}

// Returns false if the call does no work.
static bool describe(const struct reader *reader, int64_t *raw, struct call *call) {
    const struct routine *routine = reader->routine;
    const struct formula *formula = reader->formula;
    if (is_workspace_query(reader))
        return false;
    if (formula->batching == BATCH_GROUPED) {
        describe_groups(reader, call);
    } else {
        read_arguments(reader, -1, raw, call->sizes);
        call->size_count = formula->argument_count;
        call->flops = routine_price(routine, call->sizes);
    }
    if (formula->batching == BATCH_STRIDED) {
        int64_t batch = integer(reader, reader->signature->batch_size);
        call->sizes[call->size_count++] = batch;
        call->flops = batch > 0 ? flops_multiply(call->flops, (flops_t)batch) : 0;
    }
    call->routine = routine->name;
    call->type = data_types[routine->type].name;
    call->shape = formula->shape;
    call->accuracy = formula->accuracy;
    call->quick_key = reader->signature->wrapper ? raw : NULL;
    call->bulk = formula->count ? call->flops : guess_bulk(call);
    return formula->count ? call->flops > 0 : formula_has_work(formula, call->sizes);
}

// NumPy and Julia test their BLAS as they start. Were that counted, a run that has counted nothing
// else would not be warned of, and a budget of 0 would not let them start.
static bool is_self_test(const struct call *call, uintptr_t caller) {
    return call->flops <= LARGEST_SELF_TEST &&
           (blas_trampoline_contains(caller) ||
            (call->flops == 4 && strcmp(call->routine, "sdot") == 0 &&
             python_is_in("_sanity_check", "/numpy/__init__.py")));
}

static inline struct reader reader_of(const struct binding *binding,
                                      const struct call_frame *frame) {
    const struct routine *routine = binding->hook.data;
    enum form form = binding->hook.state[STATE_FORM];
    return (struct reader){frame, signature_of(routine, form),    routine, routine_formula(routine),
                           form,  binding->hook.state[STATE_WIDE]};
}

__attribute__((noinline)) static void *on_call(struct binding *binding, struct call_frame *frame) {
    struct reader reader = reader_of(binding, frame);
    if (thread.nesting.running || (thread.nesting.enclosing && !reader.formula->count))
        return binding->real;
    struct call call;
    int64_t raw[FORMULA_MAX_ARGUMENTS];
    call_init(&call, binding, FAILS_BY_HANDLER);
    torch_describe_caller(&call, frame->caller);
    if (describe(&reader, raw, &call) && !is_self_test(&call, frame->caller))
        call_run(&call, frame);
    else
        call_run_uncounted(binding, frame);
    return NULL;
}

// For a routine that has a wrapper, which has not known the call.
static void *on_missed_call(struct binding *binding, struct call_frame *frame) {
    if (!python_object || thread.nesting.running || thread.quick == no_quick_entries ||
        torch_direction(frame->caller))
        return on_call(binding, frame);
    struct reader reader = reader_of(binding, frame);
    int64_t key[QUICK_KEY_SIZE];
    int count = reader.formula->argument_count;
    for (int i = 0; i < count; i++) {
        int word = reader.signature->arguments[i];
        key[i] = reader.formula->kinds[i] == ARGUMENT_OPTION ? option(&reader, word, -1)
                                                             : integer(&reader, word);
    }
    return call_repeat_from_python(binding, frame, key, count) ? NULL : on_call(binding, frame);
}

// Two threads may do this at once. They come to the same result.
static void ask_conventions(struct binding *binding) {
    const struct routine *routine = binding->hook.data;
    _Atomic uint8_t *state = binding->hook.state;
    thread.nesting.running = CALL_OF_ANOTHER;
    if (!state[STATE_WIDE])
        state[STATE_WIDE] =
            convention_has_wide_integers(binding->object, !is_fortran(state[STATE_FORM]));
    if (state[STATE_FORM] == FORM_FORTRAN && has_form(routine, FORM_FORTRAN_RESULT_FIRST) &&
        convention_returns_through_pointer(binding))
        state[STATE_FORM] = FORM_FORTRAN_RESULT_FIRST;
    thread.nesting.running = NULL;
}

// What may be somebody's own function is never called just to ask it.
static bool infer_conventions(struct binding *binding, const struct call_frame *frame) {
    const struct routine *routine = binding->hook.data;
    for (enum form form = FORM_FORTRAN; form <= FORM_FORTRAN_RESULT_FIRST; form++) {
        if (has_form(routine, form) && arguments_fit(signature_of(routine, form), frame)) {
            binding->hook.state[STATE_FORM] = form;
            return true;
        }
    }
    if (++binding->hook.state[STATE_MISFITS] == MISFITS_OF_AN_IMPOSTOR)
        binding_stand_down(binding);
    return false;
}

static void *on_first_call(struct binding *binding, struct call_frame *frame) {
    if (thread.nesting.running || !run.chain.depth)
        return binding->real;
    int error = errno;
    const _Atomic uint8_t *state = binding->hook.state;
    bool vouched_for = binding->object->has_error_handler;
    bool is_routine = !is_fortran(state[STATE_FORM]) ||
                      (vouched_for && !binding->hook.is_doubtful) ||
                      infer_conventions(binding, frame);
    if (is_routine && (vouched_for || !is_fortran(state[STATE_FORM])))
        ask_conventions(binding);
    errno = error;
    if (!is_routine)
        return binding->real;

    const struct signature *signature = signature_of(binding->hook.data, state[STATE_FORM]);
    bool wide = state[STATE_WIDE];
    binding->hook.words = signature->words;
    __atomic_store_n(&binding->hook.handle, signature->wrapper ? on_missed_call : on_call,
                     __ATOMIC_RELEASE);
    if (signature->wrapper)
        __atomic_store_n(&binding->entry, wrappers[signature->wrapper][wide], __ATOMIC_RELEASE);
    return on_call(binding, frame);
}

// A program's own handler may throw, so it is called from a frame that notices.
static void *on_illegal_argument(struct binding *binding, struct call_frame *frame) {
    ABANDON_CALL_ON_UNWIND();
    call_refund();
    if (!binding->hook.words)
        return binding->real;
    arch_call(binding->real, frame, binding->hook.words);
    return NULL;
}

bool blas_claim(struct object *object, const char *name, struct hook *hook) {
    struct spelling spelling;
    enum meaning meaning = spelling_parse(name, &spelling);
    object->has_error_handler |= meaning == MEANS_ERROR_HANDLER;
    if (meaning == MEANS_ERROR_HANDLER)
        // cblas_xerbla is variadic, so it can only be jumped to.
        *hook = (struct hook){.handle = on_illegal_argument,
                              .words = spelling.form == FORM_CBLAS ? 0 : 3};
    if (meaning == MEANS_ROUTINE)
        *hook = (struct hook){
            .handle = on_first_call,
            .data = spelling.routine,
            .words = signature_of(spelling.routine, spelling.form)->words,
            .is_math = true,
            .is_doubtful = spelling.undecorated,
            .state = {[STATE_FORM] = spelling.form, [STATE_WIDE] = spelling.says_64},
        };
    return meaning != MEANS_NOTHING;
}
