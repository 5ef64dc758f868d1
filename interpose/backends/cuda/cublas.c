// Turns the raw arguments of a cuBLAS or cuSOLVER call into one call description. No pointer into
// data is followed: alpha and beta may lie on the device.
#include "interpose/backend/arguments.h"
#include "interpose/backend/claims.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/signature.h"
#include "interpose/backends/cuda/types.h"

// What a binding's state holds.
enum { STATE_API, STATE_WIDE, STATE_IS_PRODUCT };
enum api { API_CUBLAS, API_LEGACY, API_XT, API_CUSOLVER };

static const struct blind_spot unpriced = {"A cuBLAS or cuSOLVER routine that has no formula",
                                           LOWER_BOUND};

struct reader {
    struct arguments arguments;
    uint8_t side; // the position of that option, if it is an enum
};

// An enum or a character, as LAPACK's letter.
static int64_t read_option(const struct arguments *arguments, enum argument_kind kind, int position,
                           int64_t group) {
    uintptr_t word = argument_word(arguments, position);
    int32_t value = group == NO_GROUP ? (int32_t)word : ((const int32_t *)word)[group];
    if (kind == ARGUMENT_TRANSPOSE)
        return cuda_transpose(value);
    if (position == ((const struct reader *)arguments)->side)
        return value == NV_CUBLAS_SIDE_LEFT ? 'L' : 'R';
    switch (value) {
    case NV_CUSOLVER_EIG_MODE_NOVECTOR:
        return 'N';
    case NV_CUSOLVER_EIG_MODE_VECTOR:
    case NV_CUSOLVER_EIG_RANGE_V:
        return 'V';
    case NV_CUSOLVER_EIG_RANGE_ALL:
        return 'A';
    case NV_CUSOLVER_EIG_RANGE_I:
        return 'I';
    default:
        return value & 0x5f;
    }
}

// The arrays of a grouped call lie on the host.
static bool lacks_array(const struct arguments *arguments) {
    bool lacks = !argument_word(arguments, arguments->batch_size);
    for (int i = 0; i < arguments->formula->argument_count; i++)
        lacks |= !argument_word(arguments, arguments->positions[i]);
    for (int i = 0; i < arguments->formula->transpose_count; i++)
        lacks |= !argument_word(arguments, arguments->transposes[i]);
    return lacks;
}

static enum answer describe(const struct binding *binding, const struct call_frame *frame,
                            struct operation *operation) {
    const struct routine *routine = binding->hook.data;
    const struct gpu_signature *signature = &gpu_signatures[routine - routines];
    const _Atomic uint8_t *state = binding->hook.state;
    enum api api = state[STATE_API];
    void *handle = frame_pointer(frame, 0);
    if (!handle && api != API_LEGACY)
        return ANSWER_PASS_ON;
    struct reader reader = {{.frame = frame,
                             .formula = routine_formula(routine),
                             .positions = signature->arguments,
                             .transposes = signature->transposes,
                             .batch_size = signature->batch_size ?: NO_WORD,
                             .group_count = signature->group_count ?: NO_WORD,
                             .words_left_out = api == API_LEGACY,
                             .is_wide = state[STATE_WIDE],
                             .read_other = read_option},
                            api == API_LEGACY ? NO_WORD : signature->side};
    struct arguments *arguments = &reader.arguments;
    if (signature->group_count && lacks_array(arguments))
        return ANSWER_NO_WORK;
    const char *type = signature->type ? cuda_type((int)argument_word(arguments, signature->type))
                                       : data_types[routine->type].name;
    arguments->is_complex = is_complex(type);
    arguments_price(arguments, operation);
    operation->routine = routine->name;
    operation->type = type;
    operation->failure = api == API_LEGACY ? FAILS_BY_HANDLER : FAILS_BY_STATUS;
    operation->is_on_gpu = true;

    int math_mode = 0;
    if (api == API_CUBLAS &&
        CUDA_ASK(binding->object, cublasGetStream_v2, handle, &operation->stream) &&
        state[STATE_IS_PRODUCT])
        (void)CUDA_ASK(binding->object, cublasGetMathMode, handle, &math_mode);
    if (api == API_CUSOLVER)
        (void)CUDA_ASK(binding->object, cusolverDnGetStream, handle, &operation->stream);
    int compute_type = signature->compute_type
                           ? (int)argument_word(arguments, signature->compute_type)
                           : NO_COMPUTE_TYPE;
    if (state[STATE_IS_PRODUCT])
        operation->precision = product_precision(type, compute_type, math_mode);
    return operation->flops ? ANSWER_COUNT : ANSWER_NO_WORK;
}

static void *on_call(struct binding *binding, struct call_frame *frame) {
    return backend_handle(binding, frame, describe, FAILS_BY_STATUS);
}

// Of the routines without a row. cuSOLVER gains new ones often, so there all are suspect but these.
static bool is_unpriced(const char *name, size_t length) {
    static const char *const harmless[] = {
        "Create",    "Destroy",  "Get",   "Set",   "ufferSize", "Logger", "Host",
        "IRSParams", "IRSInfos", "laswp", "lange", "lansy",     "eye",    "fillRand"};
    if (!starts_with(name, "cusolver"))
        return strip_suffix(name, &length, "bdmm") || strip_suffix(name, &length, "Matmul");
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        if (strstr(name, harmless[i]))
            return false;
    return true;
}

bool cublas_claim(const char *name, struct hook *hook) {
    static const struct entry_point lt[] = {
        {"cublasLtMatmul", 16, describe_lt_matmul, .failure = FAILS_BY_STATUS},
        {0},
    };
    if (entry_point_claim(lt, name, hook))
        return true;
    size_t length = strlen(name);
    bool says_64 = strip_suffix(name, &length, "_64");
    bool says_v2 = strip_suffix(name, &length, "_v2");
    const struct routine *routine = routine_find(name, length);
    if (!routine)
        return is_unpriced(name, length) && tripwire_hook(&unpriced, hook);
    const struct gpu_signature *signature = &gpu_signatures[routine - routines];
    enum api api = starts_with(name, "cusolver")            ? API_CUSOLVER
                   : starts_with(name, "cublasXt")          ? API_XT
                   : signature->has_legacy_form && !says_v2 ? API_LEGACY
                                                            : API_CUBLAS;
    *hook =
        (struct hook){.handle = on_call,
                      .data = routine,
                      .words = signature->words,
                      .is_math = true,
                      .state = {[STATE_API] = api,
                                [STATE_WIDE] = says_64 || signature->is_wide,
                                [STATE_IS_PRODUCT] = strstr(name, "gemm") || strstr(name, "Gemm")}};
    return true;
}
