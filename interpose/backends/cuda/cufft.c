// cuFFT. A plan cannot be asked for its sizes or its stream, so both are remembered.
#include "interpose/backend/claims.h"
#include "interpose/backend/handles.h"
#include "interpose/backend/layers.h"
#include "interpose/backend/plans.h"
#include "interpose/backends/cuda/libraries.h"
#include "interpose/backends/cuda/types.h"

#define HIGHEST_RANK 3

// Positions of words, after the plan's.
struct planner {
    uint8_t
        rank; // the number itself if the sizes are given one by one, from word 1; otherwise zero
    uint8_t type, batch;
    uint8_t output_type; // only where the types are a cudaDataType each
    bool is_wide;
};

static const struct transform {
    int type;
    const char *routine;
    const char *input;
} transforms[] = {
    {NV_CUFFT_C2C, "cufftExecC2C", "complex64"}, {NV_CUFFT_Z2Z, "cufftExecZ2Z", "complex128"},
    {NV_CUFFT_R2C, "cufftExecR2C", "float32"},   {NV_CUFFT_D2Z, "cufftExecD2Z", "float64"},
    {NV_CUFFT_C2R, "cufftExecC2R", "complex64"}, {NV_CUFFT_Z2D, "cufftExecZ2D", "complex128"},
};

static int64_t integer_at(const struct call_frame *frame, size_t word, bool is_wide) {
    return is_wide ? (int64_t)frame_word(frame, word) : (int32_t)frame_word(frame, word);
}

static enum answer describe_plan(const struct binding *binding, const struct call_frame *frame,
                                 struct operation *operation) {
    const struct planner *planner = entry_point_of(binding)->data;
    int64_t rank = planner->rank ?: integer_at(frame, 1, false);
    const void *sizes = frame_pointer(frame, 2);
    if (rank < 1 || rank > HIGHEST_RANK || (!planner->rank && !sizes))
        return ANSWER_PASS_ON;
    struct fft fft = {.batch =
                          planner->batch ? integer_at(frame, planner->batch, planner->is_wide) : 1};
    for (int i = 0; i < rank; i++)
        fft_add_dimension(&fft, planner->rank      ? integer_at(frame, 1 + (size_t)i, false)
                                : planner->is_wide ? ((const int64_t *)sizes)[i]
                                                   : ((const int32_t *)sizes)[i]);
    int type = (int)frame_word(frame, planner->type);
    const char *routine = "cufftXtExec";
    if (planner->output_type) {
        operation->type = cuda_type(type);
        fft.is_real = !is_complex(operation->type) ||
                      !is_complex(cuda_type((int)frame_word(frame, planner->output_type)));
    }
    for (size_t i = 0; !planner->output_type && i < sizeof transforms / sizeof *transforms; i++) {
        if (transforms[i].type == type) {
            routine = transforms[i].routine;
            operation->type = transforms[i].input;
            fft.is_real = type != NV_CUFFT_C2C && type != NV_CUFFT_Z2Z;
        }
    }
    describe_fft(operation, routine, &fft);
    operation->is_on_gpu = true;
    return operation->type ? ANSWER_COUNT : ANSWER_PASS_ON;
}

static struct handle_table streams = {.value_size = sizeof(void *)};

static enum answer describe_run(const struct binding *binding, const struct call_frame *frame,
                                struct operation *operation) {
    enum answer answer = describe_by_plan(binding, frame, operation);
    HOLD_BRIEF_LOCK();
    void *const *stream = handle_find(&streams, plan_given(binding, frame));
    operation->stream = stream ? *stream : NULL;
    return answer;
}

static void *on_set_stream(struct binding *binding, struct call_frame *frame) {
    KEEP_ERRNO();
    HOLD_BRIEF_LOCK();
    void **stream = handle_add(&streams, plan_given(binding, frame));
    if (stream)
        *stream = frame_pointer(frame, 1);
    return binding->real;
}

static void *on_destroy(struct binding *binding, struct call_frame *frame) {
    HOLD_BRIEF_LOCK();
    handle_remove(&streams, plan_given(binding, frame));
    return plan_forget(binding, frame);
}

#define PLANNER(name, step, words, ...) \
    {name, \
     words, \
     describe_plan, \
     FAILS_BY_STATUS, \
     &(const struct planner){__VA_ARGS__}, \
     step, \
     .plan_is_int = true}
#define RUNNER(name) {name, 4, describe_run, FAILS_BY_STATUS, .plan = PLAN_RUN, .plan_is_int = true}

static const struct entry_point entry_points[] = {
    PLANNER("cufftPlan1d", PLAN_MAKE, 4, 1, 2, 3),
    PLANNER("cufftPlan2d", PLAN_MAKE, 4, 2, 3),
    PLANNER("cufftPlan3d", PLAN_MAKE, 5, 3, 4),
    PLANNER("cufftPlanMany", PLAN_MAKE, 11, 0, 9, 10),
    PLANNER("cufftMakePlan1d", PLAN_FILL_IN, 5, 1, 2, 3),
    PLANNER("cufftMakePlan2d", PLAN_FILL_IN, 5, 2, 3),
    PLANNER("cufftMakePlan3d", PLAN_FILL_IN, 6, 3, 4),
    PLANNER("cufftMakePlanMany", PLAN_FILL_IN, 12, 0, 9, 10),
    PLANNER("cufftMakePlanMany64", PLAN_FILL_IN, 12, 0, 9, 10, .is_wide = true),
    PLANNER("cufftXtMakePlanMany", PLAN_FILL_IN, 14, 0, 6, 11, 10, true),
    RUNNER("cufftExecC2C"),
    RUNNER("cufftExecR2C"),
    RUNNER("cufftExecC2R"),
    RUNNER("cufftExecZ2Z"),
    RUNNER("cufftExecD2Z"),
    RUNNER("cufftExecZ2D"),
    RUNNER("cufftXtExec"),
    {"cufftSetStream", 2, .plan_is_int = true, .handle = on_set_stream},
    {"cufftDestroy", 1, .plan_is_int = true, .handle = on_destroy},
    {0},
};

bool cufft_claim(const char *name, struct hook *hook) {
    // With cuFFTMp, each rank would count the whole transform.
    static const struct blind_spot spread = {"A cuFFT transform across several GPUs", LOWER_BOUND};
    return entry_point_claim(entry_points, name, hook) ||
           tripwire_hook(starts_with(name, "cufftXtExecDescriptor") ? &spread : NULL, hook);
}
