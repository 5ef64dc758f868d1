// CPython's frames are private, and change with each version. One build of flopspy serves them all,
// so it keeps their offsets here, a row for each. tests/interpose/site/test_python_sites.py checks
// every row against that version's own headers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Offsets in bytes.
struct python_layout {
    uint8_t minor;
    bool free_threaded;

    uint8_t thread_frame;  // the innermost frame, or what leads to it
    int8_t through_cframe; // where that holds the frame, or -1 if it is the frame
    uint8_t frame_previous;
    uint8_t frame_code;
    uint8_t frame_position; // a pointer to the instruction; in 3.10 its index
    uint8_t frame_owner;    // zero if every frame runs Python code

    uint8_t code_first_line;
    uint8_t code_file;
    uint8_t code_name;
    uint8_t code_lines;
    uint8_t code_instructions; // zero in 3.10
    uint8_t code_copies;       // each thread's own instructions, or zero

    uint8_t object_size; // of the header, whose last word is the type
    uint8_t ascii_size;  // of a string's header
    uint8_t unicode_size;
    uint8_t kind_shift; // in a string's state, where its bytes per character begin

    uint8_t thread_id; // the kernel's; zero in 3.10
};

// These follow an object's header.
#define OBJECT_LENGTH 0
#define TYPE_NAME 8
#define TYPE_DEALLOCATE 32
#define BYTES_DATA 16
#define STRING_STATE 16

// In a thread's state.
#define THREAD_PREVIOUS 0
#define THREAD_NEXT 8
#define THREAD_INTERPRETER 16

// In a thread's state, before 3.12.
#define THREAD_TRACER(minor) ((minor) == 10 ? 64 : 72)
#define THREAD_TRACER_DATA(minor) (THREAD_TRACER(minor) + 16)

// From this value on, a frame's owner says that it is only the interpreter's bookkeeping.
#define FIRST_HIDDEN_OWNER 3

static const struct python_layout python_layouts[] = {
    {10, false, 24, -1, 24, 32, 96, 0, 40, 104, 112, 120, 0, 0, 16, 48, 72, 2, 0},
    {11, false, 56, 8, 48, 32, 56, 69, 72, 112, 120, 136, 184, 0, 16, 48, 72, 2, 160},
    {12, false, 56, 0, 8, 0, 56, 70, 68, 112, 120, 136, 192, 0, 16, 40, 56, 2, 144},
    {13, false, 72, -1, 8, 0, 56, 70, 68, 112, 120, 136, 200, 0, 16, 40, 56, 2, 160},
    {13, true, 72, -1, 8, 0, 56, 70, 84, 128, 136, 152, 216, 0, 32, 56, 72, 2, 160},
    {14, false, 72, -1, 8, 0, 56, 74, 68, 112, 120, 136, 208, 0, 16, 40, 56, 2, 160},
    {14, true, 72, -1, 8, 0, 56, 78, 84, 128, 136, 152, 232, 224, 32, 56, 72, 8, 160},
    {15, false, 72, -1, 8, 0, 56, 74, 68, 112, 120, 136, 208, 0, 16, 40, 56, 2, 184},
};

// NULL for a version that is not known.
static inline const struct python_layout *python_layout_of(long minor, bool free_threaded) {
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (python_layouts[i].minor == minor && python_layouts[i].free_threaded == free_threaded)
            return &python_layouts[i];
    return NULL;
}

static inline uintptr_t python_position_mask(const struct python_layout *layout) {
    return layout->code_instructions ? UINTPTR_MAX : UINT32_MAX;
}

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
