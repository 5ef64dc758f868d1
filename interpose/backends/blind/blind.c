// Libraries that are known to compute out of sight. A framework is warned of when it is loaded.
// What other libraries merely link is warned of when it is used.
#include "interpose/backend/backend.h"
#include "interpose/bind/redirect.h"
#include "interpose/join/wake.h"

static const struct blind_spot jax = {"JAX", "Its own count is in Compiled.cost_analysis()."};
static const struct blind_spot tensorflow = {"TensorFlow", LOWER_BOUND};
static const struct blind_spot onnx = {"ONNX Runtime", LOWER_BOUND};
static const struct blind_spot ggml = {"ggml", LOWER_BOUND};
static const struct blind_spot triton = {
    "Triton",
    "That is so of all its kernels but the products of torch.compile, from PyTorch 2.8 on."};
static const struct blind_spot flash = {
    "flash-attn",
    "That is so of its functions with a cache of keys, and of all before its version 2.7."};
static const struct blind_spot runtime = {"An inference runtime", LOWER_BOUND};
static const struct blind_spot cuda = {"cuTENSOR or a multi-GPU solver", LOWER_BOUND};

static const struct watched_name files[] = {
    {"libjax_common.", &jax},
    {"xla_extension.", &jax},
    {"libtensorflow", &tensorflow},
    {"_pywrap_tensorflow", &tensorflow},
    {"libonnxruntime", &onnx},
    {"onnxruntime_pybind11_state.", &onnx},
    {"libggml", &ggml},
    // PyTorch imports Triton's compiler whenever that is installed. These only run its kernels.
    {"cuda_utils.cpython", &triton},
    {"cuda_utils.so", &triton},
    {"hip_utils.", &triton},
    {"__triton_launcher.", &triton},
    {"flash_attn_", &flash},
    {"_vllm_fa", &flash},
    {"libopenvino.", &runtime},
    {"libctranslate2", &runtime},
    {0},
};

static const struct watched_name functions[] = {
    {"fftw_execute", &unseen_fft},
    {"fftwf_execute", &unseen_fft},
    {"fftwl_execute", &unseen_fft},
    {"dfftw_execute", &unseen_fft},
    {"sfftw_execute", &unseen_fft},
    {"DftiCompute", &unseen_fft},
    {"dfti_compute", &unseen_fft},
    {"gsl_fft_", &unseen_fft},
    {"cufftExec", &unseen_fft},
    {"cufftXtExec", &unseen_fft},
    {"cholmod_factorize", &unseen_unless_blas},
    {"cholmod_l_factorize", &unseen_unless_blas},
    {"cholmod_sdmult", &unseen_sparse},
    {"cholmod_l_sdmult", &unseen_sparse},
    {"cholmod_ssmult", &unseen_sparse},
    {"umfpack_di_numeric", &unseen_unless_blas},
    {"umfpack_dl_numeric", &unseen_unless_blas},
    {"umfpack_zi_numeric", &unseen_unless_blas},
    {"umfpack_zl_numeric", &unseen_unless_blas},
    {"klu_factor", &unseen_sparse},
    {"klu_l_factor", &unseen_sparse},
    {"sgstrf", &unseen_sparse},
    {"dgstrf", &unseen_sparse},
    {"cgstrf", &unseen_sparse},
    {"zgstrf", &unseen_sparse},
    {"dmumps_fac_driver", &unseen_unless_blas},
    {"zmumps_fac_driver", &unseen_unless_blas},
    {"pardiso", &unseen_sparse},
    {"mkl_sparse_s_m", &unseen_sparse},
    {"mkl_sparse_d_m", &unseen_sparse},
    {"mkl_sparse_c_m", &unseen_sparse},
    {"mkl_sparse_z_m", &unseen_sparse},
    {"mkl_sparse_sp", &unseen_sparse},
    {"MatMult_SeqAIJ", &unseen_sparse},
    {"cusparseSpM", &unseen_sparse},
    {"cusparseSpGEMM", &unseen_sparse},
    {"ggml_graph_compute", &ggml},
    {"cusparseLtMatmul", &unseen_sparse},
    {"cusolverSpCreate", &unseen_sparse},
    {"cudssExecute", &unseen_sparse},
    {"cusolverMgCreate", &cuda},
    {"cusolverMpCreate", &cuda},
    {"cublasMpCreate", &cuda},
    {"cutensorContract", &cuda},
    {0},
};

// Of SciPy's extension modules, which export only their start.
static const struct watched_name sparse_methods[] = {
    {"csr_mat", &unseen_sparse}, {"csc_mat", &unseen_sparse},
    {"bsr_mat", &unseen_sparse}, {"coo_mat", &unseen_sparse},
    {"dia_mat", &unseen_sparse}, {"gssv", &unseen_sparse},
    {"gstrf", &unseen_sparse},   {0},
};

static struct name_filter function_filter = {.table = functions};

static bool claim(struct object *object, const char *name, struct hook *hook) {
    const struct blind_spot *spot = filter_find(&function_filter, name);
    object->has_tripwire |= spot != NULL;
    // The linker takes from a static library only what the program uses.
    if (spot && object->is_executable) {
        blind_spot_warn_for_good(spot);
        return false;
    }
    if (spot && strstr(name, "Create"))
        return tripwire_on_set_up(spot, hook);
    return tripwire_hook(spot, hook);
}

// A PyMethodDef begins with its name and its function.
static void watch_methods(struct object *object) {
    for (int i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = object->base + segment->p_vaddr;
        for (void **pair = (void **)((start + 7) & ~(uintptr_t)7);
             (uintptr_t)(pair + 2) <= start + segment->p_filesz; pair++) {
            const struct blind_spot *spot =
                object_has_code_at(object, pair[1]) && object_protection(object, pair[0])
                    ? watched_find(sparse_methods, pair[0])
                    : NULL;
            if (spot)
                object_write(object, &pair[1], &(void *){tripwire_around(object, pair[1], spot)},
                             sizeof *pair);
        }
    }
}

// These modules call one of the two at every transform, and neither before.
static void watch_transforms(struct object *object) {
    static const char *const imports[] = {"PyEval_SaveThread", "sincos"};
    for (size_t i = 0; i < sizeof imports / sizeof *imports; i++) {
        void *function = import_target(object, imports[i]);
        if (function)
            redirect_import(object, imports[i], tripwire_around(object, function, &unseen_fft));
    }
}

static void inspect(struct object *object, const struct elf_file *file) {
    (void)file;
    const char *name = base_name(object->path);
    const struct blind_spot *spot = watched_find(files, name);
    if (spot)
        blind_spot_warn_for_good(spot);
    if (starts_with(name, "_sparsetools.") || starts_with(name, "_superlu."))
        watch_methods(object);
    if (strstr(name, "pocketfft") || strstr(name, "duccfft"))
        watch_transforms(object);
    if (object->has_tripwire)
        wake_now();
}

const struct backend blind_backend = {.name = "out of sight", .claim = claim, .loaded = inspect};
