// Turns the raw arguments of a cuBLAS or cuSOLVER call into one call description. No pointer into
// data is followed: alpha and beta may lie on the device.
#include "interpose/backend/tripwire.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/signature.h"
#include "interpose/backends/cuda/types.h"
#include "interpose/backends/torch/torch.h"
#include "interpose/state/run.h"

#define LT_MATMUL_WORDS 16

// What a binding's state holds.
enum { STATE_API, STATE_WIDE, STATE_IS_PRODUCT };
enum api { API_CUBLAS, API_LEGACY, API_XT, API_CUSOLVER };

static const struct blind_spot unpriced = {"A cuBLAS or cuSOLVER routine that has no formula",
                                           LOWER_BOUND};

struct reader {
    const struct call_frame *frame;
    const struct gpu_signature *signature;
    const struct formula *formula;
    enum api api;
    bool wide;
};

static uintptr_t word(const struct reader *reader, size_t position) {
    return frame_word(reader->frame, position - (reader->api == API_LEGACY));
}

// `group` is negative unless the argument is an array, which then lies on the host.
static int64_t integer(const struct reader *reader, size_t position, int64_t group) {
    uintptr_t value = word(reader, position);
    if (group >= 0)
        return reader->wide ? ((const int64_t *)value)[group] : ((const int32_t *)value)[group];
    return reader->wide ? (int64_t)value : (int32_t)value;
}

// An enum or a character, as LAPACK's letter.
static int64_t option(const struct reader *reader, size_t position) {
    int32_t value = (int32_t)word(reader, position);
    if (reader->api != API_LEGACY && position == reader->signature->side)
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

static void read_arguments(const struct reader *reader, int64_t group, int64_t *values) {
    int64_t last_option = 0;
    for (int i = 0; i < reader->formula->argument_count; i++) {
        size_t position = reader->signature->arguments[i];
        enum argument_kind kind = reader->formula->kinds[i];
        if (kind == ARGUMENT_OPTION)
            values[i] = last_option = option(reader, position);
        else
            values[i] =
                kind == ARGUMENT_INDEX && last_option != 'I' ? 0 : integer(reader, position, group);
    }
}

static void price(const struct reader *reader, bool complex, struct call *call) {
    const struct gpu_signature *signature = reader->signature;
    bool is_grouped = signature->group_count;
    int64_t groups = is_grouped ? integer(reader, signature->group_count, -1) : 1;
    int64_t batch = 0;
    if (is_grouped &&
        !(word(reader, signature->batch_size) && word(reader, signature->arguments[0]) &&
          word(reader, signature->arguments[1]) && word(reader, signature->arguments[2])))
        return;
    for (int64_t i = 0; i < groups; i++) {
        int64_t group = is_grouped ? i : -1;
        int64_t size = signature->batch_size ? integer(reader, signature->batch_size, group) : 1;
        if (size <= 0)
            continue;
        read_arguments(reader, group, call->sizes);
        call->flops = flops_add(
            call->flops,
            flops_multiply(formula_price(reader->formula, complex, call->sizes), (flops_t)size));
        batch += size;
    }
    call->size_count = is_grouped ? 1 : reader->formula->argument_count;
    if (is_grouped)
        call->sizes[0] = groups;
    if (signature->batch_size)
        call->sizes[call->size_count++] = batch;
}

static void *on_call(struct binding *binding, struct call_frame *frame) {
    const struct routine *routine = binding->hook.data;
    const _Atomic uint8_t *state = binding->hook.state;
    struct reader reader = {frame,
                            &gpu_signatures[(size_t)(routine - routines) - first_gpu_routine],
                            routine_formula(routine), state[STATE_API], state[STATE_WIDE]};
    void *handle = frame_pointer(frame, 0);
    if (thread.nesting.running || !run.chain.depth || (!handle && reader.api != API_LEGACY))
        return binding->real;
    const struct gpu_signature *signature = reader.signature;
    struct gpu_type type = signature->type ? cuda_type((int)word(&reader, signature->type))
                                           : gpu_type_named(data_types[routine->type].name);
    struct call call;
    call_init(&call, binding, reader.api == API_LEGACY ? FAILS_BY_HANDLER : FAILS_BY_STATUS);
    torch_describe_caller(&call, frame->caller);
    call.routine = routine->name;
    call.type = type.name;
    call.shape = reader.formula->shape;
    call.accuracy = reader.formula->accuracy;
    price(&reader, is_complex(type), &call);

    void *stream = NULL;
    int math_mode = 0;
    if (reader.api == API_CUBLAS &&
        CUDA_ASK(binding->object, cublasGetStream_v2, handle, &stream) && state[STATE_IS_PRODUCT])
        (void)CUDA_ASK(binding->object, cublasGetMathMode, handle, &math_mode);
    if (reader.api == API_CUSOLVER)
        (void)CUDA_ASK(binding->object, cusolverDnGetStream, handle, &stream);
    int compute_type =
        signature->compute_type ? (int)word(&reader, signature->compute_type) : NO_COMPUTE_TYPE;
    gpu_run(&call,
            state[STATE_IS_PRODUCT] ? product_precision(type, compute_type, math_mode)
                                    : type.precision,
            stream, frame);
    return NULL;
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

bool cublas_claim(struct object *object, const char *name, struct hook *hook) {
    (void)object;
    if (strcmp(name, "cublasLtMatmul") == 0) {
        *hook = (struct hook){.handle = on_lt_matmul, .words = LT_MATMUL_WORDS, .is_math = true};
        return true;
    }
    size_t length = strlen(name);
    bool says_64 = strip_suffix(name, &length, "_64");
    bool says_v2 = strip_suffix(name, &length, "_v2");
    const struct routine *routine = routine_find(name, length);
    if (!routine)
        return is_unpriced(name, length) && tripwire_hook(&unpriced, hook);
    const struct gpu_signature *signature =
        &gpu_signatures[(size_t)(routine - routines) - first_gpu_routine];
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
