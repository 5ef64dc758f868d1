#include "report/model/elementwise.h"

#include "base/system.h"
#include "report/model/ownership.h"

// Parts of the names of those functions, in NumPy's and PyTorch's main libraries, that are
// products, transforms or factorizations. They are out of sight, and no convention excuses that.
static const char *const heavy_functions[] = {
    "matmul",    "_dot",     "vecdot",     "matvec",    "vecmat",         "sum_of_products",
    "correlate", "gemm",     "gemv",       "bmm",       "addmm",          "spmm",
    "sparse",    "Sparse",   "spblas",     "xbsr",      "xcoo",           "xcsr",
    "fft",       "FFT",      "dft",        "DFT",       "convolution",    "conv2d",
    "conv3d",    "mkl_blas", "mkl_lapack", "attention", "DistanceKernel", "Dist<",
    "4DistI",
};

// Of exp(), sin() and their kin, which those kernels call.
static const char *const math_libraries[] = {"libm.so",    "libm-2.", "libmvec", "libsleef",
                                             "libmkl_vml", "libsvml", "libimf"};

static bool is_runtime(const char *name) {
    return starts_with(name, "libjax_common.") || starts_with(name, "libtensorflow_cc.") ||
           starts_with(name, "libtensorflow_framework.");
}

bool is_runtimes_product(const struct place *place) {
    static const char *const products[] = {"gemm",   "gemv", "gebp",        "dot",
                                           "matmul", "conv", "contraction", "fft"};
    for (size_t i = 0;
         i < sizeof products / sizeof *products && is_runtime(base_name(place->module ?: "")); i++)
        if (strcasestr(place->function ?: "", products[i]) &&
            !strcasestr(place->function ?: "", "convert"))
            return true;
    return false;
}

bool place_is_elementwise(const struct place *place, bool is_under_python) {
    const char *module = place->module ?: "";
    const char *name = base_name(module);
    for (size_t i = 0; i < sizeof math_libraries / sizeof *math_libraries; i++)
        if (starts_with(name, math_libraries[i]))
            return is_under_python;
    // The products among torch.compile's kernels are counted, or else warned of by name.
    if (strstr(module, "/numpy/random/") || strcmp(module, GENERATED_BY "PyTorch]") == 0 ||
        strcmp(module, GENERATED_BY "XLA]") == 0 ||
        (is_runtime(name) && !is_runtimes_product(place)) || is_compiled_graph(module))
        return true;
    if (!starts_with(name, "_multiarray_umath") && !starts_with(name, "libtorch_cpu"))
        return false;
    for (size_t i = 0; i < sizeof heavy_functions / sizeof *heavy_functions; i++)
        if (strstr(place->function ?: "", heavy_functions[i]))
            return false;
    return true;
}

// A kernel is the function that takes the tensors. The loops and wrappers around it do not.
const char *kernel_name(struct arena *arena, const char *function) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const char *end =
        function && strstr(function, "at::native::") ? strstr(function, "(at::Tensor") : NULL;
    if (!end)
        return function;
    for (int depth = 0; end > function && (depth || end[-1] == '>'); end--)
        depth += (end[-1] == '>') - (end[-1] == '<');
    const char *start = end;
    while (start > function && strchr(letters, start[-1]))
        start--;
    struct text name = {.arena = arena};
    text_add_bytes(&name, start, (size_t)(end - start));
    return name.length ? name.bytes : function;
}
