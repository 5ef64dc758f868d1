#include "cli/decode/generated.h"

#include "report/model/elementwise.h"

const char *name_of_generated_code(bool (*has_library)(const void *process, const char *name),
                                   const void *process) {
    static const char *const makers[][2] = {
        {"libjulia", GENERATED_BY "Julia]"},       {"libllvmlite", GENERATED_BY "Numba]"},
        {"libjax_common", GENERATED_BY "XLA]"},    {"xla_extension", GENERATED_BY "XLA]"},
        {"libjvm", GENERATED_BY "Java]"},          {"libtensorflow", GENERATED_BY "TensorFlow]"},
        {"libtorch_cpu", GENERATED_BY "PyTorch]"}, {"libdnnl", GENERATED_BY "oneDNN]"},
    };
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++)
        if (has_library(process, makers[i][0]))
            return makers[i][1];
    return UNNAMED_GENERATED_CODE;
}
