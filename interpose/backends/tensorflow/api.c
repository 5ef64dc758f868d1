#include "interpose/backends/tensorflow/api.h"

// TF_DataType
enum { TF_INT32 = 3, TF_INT64 = 9 };
static const char *const
    type_names[] = {[1] = "float32", "float64",         "int32",         "uint8",       "int16",
                    "int8",          [8] = "complex64", "int64",         [11] = "int8", "uint8",
                    "int32",         "bfloat16",        [17] = "uint16", "complex128",  "float16",
                    [22] = "uint32", "uint64"};

struct buffer {
    const uint8_t *bytes;
    size_t length;
};

// clang-format off
#define FUNCTIONS(F) \
    F(void *, NewStatus, (void)) \
    F(void, DeleteStatus, (void *)) \
    F(void, DeleteBuffer, (struct buffer *)) \
    F(int, NumInputs, (void *context)) \
    F(void, GetInput, (void *context, int, void **tensor, void *status)) \
    F(int, NumDims, (const void *tensor)) \
    F(int64_t, Dim, (const void *tensor, int)) \
    F(int, TensorType, (const void *tensor)) \
    F(void *, TensorData, (const void *tensor)) \
    F(void, DeleteTensor, (void *tensor)) \
    F(struct buffer *, OpKernelConstruction_GetNodeDef, (void *, void *status)) \
    F(bool, OpKernelConstruction_HasAttr, (void *, const char *, void *status)) \
    F(void, OpKernelConstruction_GetAttrBool, (void *, const char *, unsigned char *, void *status)) \
    F(void, OpKernelConstruction_GetAttrString, (void *, const char *, char *, size_t, void *status)) \
    F(void, OpKernelConstruction_GetAttrInt64List, (void *, const char *, int64_t *, int, void *status))
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMBER(result, name, arguments) result(*name) arguments;
#define FIND(result, name, arguments) \
    tf.name = (void *)tf.name ?: object_function(library, "TF_" #name);
#define FORGET(result, name, arguments) \
    tf.name = object_contains(library, (uintptr_t)tf.name) ? NULL : tf.name;
#define IS_THERE(result, name, arguments) &&tf.name
// NOLINTEND(bugprone-macro-parentheses)

static struct {
    FUNCTIONS(MEMBER)
} tf;

// NOLINTBEGIN(readability-function-cognitive-complexity): it is one step, for each function
void api_note_loaded(const struct object *library) {
    FUNCTIONS(FIND)
}

void api_note_unloaded(const struct object *library) {
    FUNCTIONS(FORGET)
}
// NOLINTEND(readability-function-cognitive-complexity)

bool api_is_whole(void) {
    return true FUNCTIONS(IS_THERE);
}

static void delete_status(void **status) {
    tf.DeleteStatus(*status);
}

#define WITH_STATUS() __attribute__((cleanup(delete_status))) void *status = tf.NewStatus()

static void read_values(const void *input, int type, struct tensor *tensor) {
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->sizes[i];
    const void *data = (type == TF_INT32 || type == TF_INT64) && count <= HIGHEST_RANK
                           ? tf.TensorData(input)
                           : NULL;
    for (; data && tensor->value_count < count; tensor->value_count++)
        tensor->values[tensor->value_count] = type == TF_INT32
                                                  ? ((const int32_t *)data)[tensor->value_count]
                                                  : ((const int64_t *)data)[tensor->value_count];
}

bool input_read(void *context, int number, bool with_values, struct tensor *tensor) {
    WITH_STATUS();
    int count = tf.NumInputs(context);
    void *input = NULL;
    number += number < 0 ? count : 0;
    if (number >= 0 && number < count)
        tf.GetInput(context, number, &input, status);
    if (!input)
        return false;
    int type = tf.TensorType(input);
    *tensor = (struct tensor){.rank = tf.NumDims(input)};
    tensor->type = ((size_t)type < sizeof type_names / sizeof *type_names ? type_names[type] : NULL)
                       ?: "other";
    bool fits = tensor->rank <= HIGHEST_RANK;
    for (int i = 0; fits && i < tensor->rank; i++)
        tensor->sizes[i] = tf.Dim(input, i);
    if (fits && with_values)
        read_values(input, type, tensor);
    tf.DeleteTensor(input);
    return fits;
}

// A NodeDef begins with two strings, each after a tag and its length: its name, and its operator's.
static bool find_operator(struct buffer node, char *name, size_t room) {
    enum { NAME_TAG = 1 << 3 | 2, OPERATOR_TAG = 2 << 3 | 2, LONGEST_VARINT = 35 };
    for (size_t at = 0;
         at < node.length && (node.bytes[at] == NAME_TAG || node.bytes[at] == OPERATOR_TAG);) {
        bool is_operator = node.bytes[at++] == OPERATOR_TAG;
        size_t length = 0;
        for (int shift = 0; at < node.length && shift < LONGEST_VARINT; shift += 7) {
            length |= (size_t)(node.bytes[at] & 0x7f) << shift;
            if (node.bytes[at++] < 0x80)
                break;
        }
        if (is_operator && length <= node.length - at) {
            length = length < room ? length : room - 1;
            *(char *)mempcpy(name, node.bytes + at, length) = '\0';
            return true;
        }
        at += length;
    }
    return false;
}

bool operator_name_read(void *construction, char *name, size_t room) {
    WITH_STATUS();
    // A constant's description holds all its data.
    *name = '\0';
    if (tf.OpKernelConstruction_HasAttr(construction, "value", status))
        return true;
    struct buffer *node = tf.OpKernelConstruction_GetNodeDef(construction, status);
    bool is_read = node && find_operator(*node, name, room);
    if (node)
        tf.DeleteBuffer(node);
    return is_read;
}

void truth_read(void *construction, const char *attribute, bool *truth) {
    WITH_STATUS();
    unsigned char value = 0;
    if (tf.OpKernelConstruction_HasAttr(construction, attribute, status))
        tf.OpKernelConstruction_GetAttrBool(construction, attribute, &value, status);
    *truth |= value;
}

void text_attribute_read(void *construction, const char *attribute, char *text, size_t room) {
    WITH_STATUS();
    if (tf.OpKernelConstruction_HasAttr(construction, attribute, status))
        tf.OpKernelConstruction_GetAttrString(construction, attribute, text, room - 1, status);
}

void list_read(void *construction, const char *attribute, int64_t *list, int room) {
    WITH_STATUS();
    if (tf.OpKernelConstruction_HasAttr(construction, attribute, status))
        tf.OpKernelConstruction_GetAttrInt64List(construction, attribute, list, room, status);
}
