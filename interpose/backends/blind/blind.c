// Libraries that are known to compute out of sight. A framework is warned of when it is loaded.
// What other libraries merely link is warned of when it is used.
#include <fcntl.h>

#include "base/output.h"
#include "interpose/backend/backend.h"
#include "interpose/bind/redirect.h"
#include "interpose/join/wake.h"
#include "interpose/site/python/python.h"
#include "report/model/ownership.h"

static const struct blind_spot jax = {"JAX", "Its own count is in Compiled.cost_analysis()."};
static const struct blind_spot tensorflow = {"TensorFlow", LOWER_BOUND};
static const struct blind_spot onnx = {"ONNX Runtime", LOWER_BOUND};
static const struct blind_spot ggml = {"ggml", LOWER_BOUND};
static const struct blind_spot triton = {
    "Triton", "Count the model without torch.compile or Triton kernels."};
static const struct blind_spot flash = {"flash-attn",
                                        "Use scaled_dot_product_attention to have it counted."};
static const struct blind_spot runtime = {"An inference runtime", LOWER_BOUND};
static const struct blind_spot cuda = {"cuTENSOR or a multi-GPU solver", LOWER_BOUND};
static const struct blind_spot generated = {"A matrix kernel that torch.compile generated",
                                            "Count the model without torch.compile."};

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

#define LONGEST_GRAPH ((size_t)64 << 20)

#define FIND(bytes, size, text) memmem(bytes, size, text, strlen(text))

// Each kernel is named after the operators that it came from, even if it only feeds them. Products
// with a vector never reach a library, and a batched product does not if a side has one row.
static bool names_own_product(const char *bytes, size_t size) {
    bool calls_bmm =
        FIND(bytes, size, "extern_kernels.bmm") || FIND(bytes, size, "aoti_torch_cpu_bmm");
    const char *end = bytes + size;
    for (const char *name = bytes; (name = FIND(name, (size_t)(end - name), "cpp_fused")); name++) {
        size_t length = 0;
        while (name + length < end && (name[length] == '_' || name[length] >= 'a' ||
                                       (name[length] >= '0' && name[length] <= '9')))
            length++;
        if (FIND(name, length, "_mv_") || FIND(name, length, "_addmv_") ||
            (FIND(name, length, "_dot_") && !FIND(name, length, "_dot_product")) ||
            (FIND(name, length, "_bmm_") && !calls_bmm))
            return true;
    }
    return false;
}

static bool graph_has_own_product(const char *path) {
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_RELEASE struct arena arena = {0};
    struct text source = {.arena = &arena};
    text_read(&source, descriptor, LONGEST_GRAPH);
    return names_own_product(text_string(&source), source.length);
}

// torch.compile writes C++ loops of its own for some matrix products, and loads them as libraries.
static bool is_generated_product(const struct object *object, const struct elf_file *file) {
    if (!is_compiled_graph(object->path) && !strstr(object->path, "/aotinductor/"))
        return false;
    // With a C++ wrapper, the whole graph is one library.
    if (file->names && (FIND(file->names, file->names_size, "micro_gemm") ||
                        names_own_product(file->names, file->names_size)))
        return true;
    if (file->bytes && file->size < LONGEST_GRAPH && FIND(file->bytes, file->size, "micro_gemm"))
        return true;
    // The graph's Python file is what loads its kernels.
    struct python_stack stack;
    struct script_place place;
    for (int i = 0, depth = python_object && python_capture(&stack, true) ? stack.depth : 0;
         i < depth; i++) {
        python_describe(stack.frames[i], &place);
        if (is_compiled_graph(place.file))
            return graph_has_own_product(place.file);
    }
    return false;
}

static void inspect(struct object *object, const struct elf_file *file) {
    const char *name = base_name(object->path);
    const struct blind_spot *spot = watched_find(files, name);
    if (is_generated_product(object, file))
        spot = &generated;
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
