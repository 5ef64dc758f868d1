// TensorFlow's C interface for kernels, as in its tensorflow/c/kernels.h and tf_tensor.h.
#pragma once

#include "interpose/backend/backend.h"

#define HIGHEST_RANK 12
#define LONGEST_EQUATION 64

// Its functions lie in one of two libraries, or in both.
void api_note_loaded(const struct object *library);
void api_note_unloaded(const struct object *library);
bool api_is_whole(void);

struct tensor {
    const char *type;
    int rank;
    int64_t sizes[HIGHEST_RANK];
    int value_count; // of a small tensor of integers
    int64_t values[HIGHEST_RANK];
};

// Negative numbers count from the last. False if it has none, or that has too many dimensions.
bool input_read(void *context, int number, bool with_values, struct tensor *tensor);

// While a kernel is being made. Each leaves its result alone if the kernel has no such attribute.
bool operator_name_read(void *construction, char *name, size_t room);
void truth_read(void *construction, const char *attribute, bool *truth);
void text_attribute_read(void *construction, const char *attribute, char *text, size_t room);
void list_read(void *construction, const char *attribute, int64_t *list, int room);
