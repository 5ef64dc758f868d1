// MKL's other ways into BLAS and LAPACK routines, for small matrices: what MKL_DIRECT_CALL compiles
// to, and batches in its compact format. They count as those routines do.
#include "interpose/backend/arguments.h"
#include "interpose/backends/mkl/mkl.h"

#define NONE NO_WORD

// Positions count words. A compact routine has its scalars among them only if they are complex.
static const struct way {
    const char *name;    // after the letter of the type
    const char *routine; // likewise
    uint8_t words;
    uint8_t positions[3]; // of the formula's arguments
    uint8_t transposes[FORMULA_MAX_TRANSPOSES];
    uint8_t batch;     // of real data; NONE unless it is compact, and takes values
    uint8_t scalars;   // before the batch
    uint8_t workspace; // whose size is -1 in a query
    const char *shape; // of a batch
} ways[] = {
    {"gemm_direct", "gemm", 16, {2, 3, 4}, {0, 1}, NONE},
    {"gemm3m_direct", "gemm3m", 16, {2, 3, 4}, {0, 1}, NONE},
    {"gemm_jit", "gemm", 16, {2, 3, 4}, {0, 1}, NONE},
    {"gemm_direct_jit", "gemm", 16, {2, 3, 4}, {0, 1}, NONE},
    {"syrk_direct", "syrk", 13, {2, 3}, {1}, NONE},
    {"trsm_direct", "trsm", 16, {0, 4, 5}, {2}, NONE},
    {"axpy_direct", "axpy", 7, {0}, {0}, NONE},
    {"dot_direct", "dot", 5, {0}, {0}, NONE},
    {"gemm_compact", "gemm", 16, {3, 4, 5}, {1, 2}, 13, 2, .shape = "%dx%dx%d batch=%d %t"},
    {"trsm_compact", "trsm", 14, {1, 5, 6}, {3}, 12, 1, .shape = "side=%c m=%d n=%d batch=%d %t"},
    {"potrf_compact", "potrf", 8, {2}, {0}, 7, .shape = "n=%d batch=%d"},
    {"getrfnp_compact", "getrf", 8, {1, 2}, {0}, 7, .shape = "%dx%d batch=%d"},
    {"getrinp_compact", "getri", 9, {1}, {0}, 8, .workspace = 5, "n=%d batch=%d"},
    {"geqrf_compact", "geqrf", 11, {1, 2}, {0}, 10, .workspace = 7, "%dx%d batch=%d"},
};

static int64_t read_option(const struct arguments *arguments, enum argument_kind kind, int position,
                           int64_t group) {
    (void)kind, (void)group;
    uintptr_t word = argument_word(arguments, position);
    return arguments->is_by_reference ? *(const uint8_t *)word : (int32_t)word;
}

// The sizes are small, so their low 32 bits serve whatever the width of MKL's integers.
static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    const struct routine *routine = binding->hook.data;
    const struct way *way = &ways[binding->hook.state[0]];
    const struct data_type *type = &data_types[routine->type];
    if (way->workspace && (int32_t)frame_word(frame, way->workspace) < 0)
        return ANSWER_NO_WORK;
    uint8_t batch = way->batch + (type->is_complex ? way->scalars : 0);
    struct arguments arguments = {.frame = frame,
                                  .formula = routine_formula(routine),
                                  .positions = way->positions,
                                  .transposes = way->transposes,
                                  .batch_size = batch,
                                  .group_count = NO_WORD,
                                  .is_by_reference = way->batch == NONE,
                                  .is_complex = type->is_complex,
                                  .read_other = read_option};
    arguments_price(&arguments, operation);
    operation->routine = routine->name;
    operation->type = type->name;
    operation->shape = way->shape ?: operation->shape;
    operation->quick_key_size = way->batch == NONE ? arguments.formula->argument_count : 0;
    return ANSWER_COUNT;
}

static void *on_call(struct binding *binding, struct call_frame *frame) {
    return backend_handle_often(binding, frame, describe, FAILS_BY_HANDLER);
}

bool small_claim(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    name += starts_with(name, "mkl_") ? strlen("mkl_") : 0;
    if (!*name || !strchr("sdcz", *name))
        return false;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (name[1] != ways[i].name[0] || !is_alias_of(name + 1, ways[i].name))
            continue;
        char typed[ROUTINE_NAME_SIZE] = {*name};
        size_t length = strlen(ways[i].routine);
        memcpy(typed + 1, ways[i].routine, length);
        const struct routine *routine = routine_find(typed, length + 1);
        *hook = (struct hook){.handle = on_call,
                              .data = routine,
                              .words = ways[i].words,
                              .is_math = true,
                              .state = {(uint8_t)i}};
        return routine;
    }
    return false;
}
