#include "interpose/backends/torch/tensor.h"
#include "interpose/bind/binding.h"

#define SIZES_CUSTOM "_ZNK3c1010TensorImpl12sizes_customEv"
#define UNDEFINED_TENSOR "_ZN3c1019UndefinedTensorImpl10_singletonE"
#define PACKED_FLOAT4 45
#define LARGEST_RANK 4096
#define LARGEST_OFFSET 256

// The members of c10::TensorImpl from sizes_and_strides_ to device_opt_. What precedes them varies.
struct tensor_fields {
    size_t rank;
    union {
        const int64_t *out_of_line;
        int64_t sizes_and_strides[2 * INLINE_RANK];
    };
    int64_t storage_offset;
    int64_t elements;
    uint16_t type;
    int8_t device_type;
    int8_t device_index;
    uint8_t has_device;
};

static struct object *c10;
static _Atomic size_t fields_offset;
static const char *(*_Atomic key_to_string)(uint16_t key);

// By c10::ScalarType.
static const char *const type_names[] = {"uint8",           "int8",
                                         "int16",           "int32",
                                         "int64",           "float16",
                                         "float32",         "float64",
                                         "complex32",       "complex64",
                                         "complex128",
                                         [12] = "int8", // quantized
                                         "uint8",           "int32",
                                         "bfloat16",        [23] = "float8_e5m2",
                                         "float8_e4m3",     "float8_e5m2fnuz",
                                         "float8_e4m3fnuz", [PACKED_FLOAT4] = "float4_e2m1"};

void tensor_notice(struct object *object, const char *name) {
    if (!c10 && name[3] == 'K' && name[4] == '3' && strcmp(name, SIZES_CUSTOM) == 0)
        c10 = object;
}

void tensor_note_unloaded(const struct object *object) {
    if (object == c10) {
        c10 = NULL;
        fields_offset = 0;
        key_to_string = NULL;
    }
}

// The undefined tensor is asked where it keeps its sizes.
static void find_fields(void) {
    struct sizes {
        const char *first;
        size_t count;
    } (*sizes_of)(const void *) = c10 ? object_function(c10, SIZES_CUSTOM) : NULL;
    const char *undefined = c10 ? object_variable(c10, UNDEFINED_TENSOR) : NULL;
    if (!sizes_of || !undefined)
        return;
    size_t offset = (uintptr_t)sizes_of(undefined).first - (uintptr_t)undefined -
                    offsetof(struct tensor_fields, sizes_and_strides);
    fields_offset = offset < LARGEST_OFFSET ? offset : 0;
}

bool tensor_read(const void *handle, struct tensor *tensor) {
    if (!fields_offset)
        find_fields();
    if (!fields_offset)
        return false;
    tensor->impl = *(const void *const *)handle;
    const struct tensor_fields *fields = (const void *)((const char *)tensor->impl + fields_offset);
    if (fields->has_device > 1 || fields->rank > LARGEST_RANK)
        return false;
    tensor->device = fields->has_device ? fields->device_type : DEVICE_NONE;
    tensor->rank = (int)fields->rank;
    tensor->sizes = fields->rank > INLINE_RANK ? fields->out_of_line : fields->sizes_and_strides;
    uint64_t elements = 1;
    for (int i = 0; i < tensor->rank; i++)
        elements *= (uint64_t)tensor->sizes[i];
    tensor->elements = fields->elements;
    bool is_named = fields->type < sizeof type_names / sizeof *type_names;
    tensor->type = (is_named ? type_names[fields->type] : NULL) ?: "other";
    tensor->values_per_element = fields->type == PACKED_FLOAT4 ? 2 : 1;
    tensor->is_complex = tensor->type[0] == 'c';
    // This agreement is what shows that the layout is the right one.
    return tensor->device == DEVICE_NONE || tensor->device == DEVICE_META ||
           elements == (uint64_t)fields->elements;
}

enum tensor_kind tensor_kind(const struct tensor *tensor) {
    static const char *const classes[] = {[TENSOR_COORDINATES] = "16SparseTensorImpl",
                                          [TENSOR_COMPRESSED] = "19SparseCsrTensorImpl",
                                          [TENSOR_NESTED] = "16NestedTensorImpl",
                                          [TENSOR_OPAQUE] = "16OpaqueTensorImpl"};
    for (enum tensor_kind kind = TENSOR_OPAQUE; tensor->impl && kind > TENSOR_PLAIN; kind--)
        if (strstr(cpp_class_name(tensor->impl), classes[kind]))
            return kind;
    return TENSOR_PLAIN;
}

const char *tensor_type_named(const char *name) {
    const char *found = "other";
    // Python's names may go on, as float8_e4m3fn does. The longest comes last.
    for (size_t i = 0; i < sizeof type_names / sizeof *type_names; i++)
        if (type_names[i] && type_names[i][0] == name[0] && starts_with(name, type_names[i]))
            found = type_names[i];
    return found;
}

const char *dispatch_key_name(uint16_t key) {
    if (!key_to_string && c10)
        key_to_string = object_function(c10, "_ZN3c108toStringENS_11DispatchKeyE");
    return key_to_string ? key_to_string(key) : "";
}
