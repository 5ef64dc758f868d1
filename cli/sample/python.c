// The program is not stopped for this, so any pointer may be stale by the time that it is followed.
// Every read is therefore of a copy, with a bound, and a line counts only if it was read promptly.
#include "cli/sample/python.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/elf_file.h"
#include "base/python/code.h"
#include "report/model/ownership.h"

// Where the list of threads is changes even between patch releases, so it is searched for.
#define RUNTIME_WORDS 256
#define INTERPRETER_WORDS 1024

#define MOST_THREADS 256
#define MOST_FRAMES 256
#define MOST_COPIES 256
#define LONGEST_LINE_TABLE (1 << 20)
#define OBJECT_BYTES \
    256 // holds a thread's state, a frame or a code object, as far as they are read
#define KNOWN_CODES 509
#define SEEN_LINES 1021
#define TAG_BITS ((uint64_t)7)

// A line that was read later than this may not be the sample's.
#define PROMPT MILLISECOND

struct python_target {
    const struct python_layout *layout; // NULL if its frames cannot be read
    uint64_t runtime;
    uint64_t threads; // the address of the pointer to the first, or zero
    pid_t last_thread;
    struct seen_line {
        uint64_t address;
        struct frame_key line;
    } seen[SEEN_LINES]; // where each instruction was last reached from
    uint64_t as_of;     // the target's mappings, with which what follows is forgotten
    uint64_t library_codes[KNOWN_CODES];
};

typedef uint64_t object_copy[OBJECT_BYTES / sizeof(uint64_t)];

static bool read_object(const struct target *target, uint64_t address, object_copy copy) {
    memset(copy, 0, OBJECT_BYTES);
    return address && address % sizeof address == 0 &&
           target_read(target, address, copy, OBJECT_BYTES);
}

static uint64_t read_word(const struct target *target, uint64_t address) {
    uint64_t word = 0;
    target_read(target, address, &word, sizeof word);
    return word;
}

static void find_layout(struct python_target *python, const struct target *target,
                        const struct mapping *mapping) {
    struct elf_file elf;
    int file = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    uint64_t minor = strstr(base_name(mapping->path), "python3.10") ? 10 : 0;
    bool free_threaded = false;
    elf_file_open(&elf, file);
    for (size_t i = 0; i < elf.symbol_count; i++) {
        const Elf64_Sym *symbol = &elf.symbols[i];
        if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= elf.names_size)
            continue;
        const char *name = elf.names + symbol->st_name;
        if (strcmp(name, "_PyRuntime") == 0)
            python->runtime = mapping->base + symbol->st_value;
        else if (strcmp(name, "Py_Version") == 0)
            minor = read_word(target, mapping->base + symbol->st_value) >> 16 & 0xff;
        free_threaded |= strcmp(name, "_Py_DecRefShared") == 0;
    }
    elf_file_close(&elf);
    close(file);
    python->layout = python_layout_of((long)minor, free_threaded);
}

// The runtime has its first and its main interpreter side by side, which are usually the same. That
// points to the first thread, which has none before it and points back.
static uint64_t find_threads(const struct target *target, uint64_t runtime_address) {
    uint64_t runtime[RUNTIME_WORDS] = {0};
    target_read(target, runtime_address, runtime, sizeof runtime);
    for (size_t i = 1; i < RUNTIME_WORDS; i++) {
        uint64_t words[INTERPRETER_WORDS] = {0};
        if (runtime[i] != runtime[i - 1] || !target_read(target, runtime[i], words, sizeof words))
            continue;
        for (size_t j = 0; j < INTERPRETER_WORDS; j++) {
            object_copy thread;
            if (read_object(target, words[j], thread) &&
                !FIELD(uint64_t, thread, THREAD_PREVIOUS) &&
                FIELD(uint64_t, thread, THREAD_INTERPRETER) == runtime[i])
                return runtime[i] + j * sizeof *words;
        }
    }
    return 0;
}

static struct python_target *prepare(struct target *target, struct ledger *ledger) {
    struct mapping *mapping = target->interpreter;
    if (!target->python && mapping && (target->python = calloc(1, sizeof *target->python))) {
        mapping_examine(mapping, target, ledger);
        find_layout(target->python, target, mapping);
    }
    struct python_target *python = target->python;
    if (!python || !python->layout)
        return NULL;
    if (python->as_of != target->read_at) {
        python->as_of = target->read_at;
        python->threads = python->threads ?: find_threads(target, python->runtime);
        memset(python->library_codes, 0, sizeof python->library_codes);
    }
    return python->threads ? python : NULL;
}

static uint64_t innermost_frame(const struct target *target, struct python_target *python,
                                struct thread_id id) {
    const struct python_layout *layout = python->layout;
    uint64_t address = read_word(target, python->threads);
    uint64_t frame = 0;
    object_copy thread;
    for (int i = 0; i < MOST_THREADS && read_object(target, address, thread); i++) {
        address = FIELD(uint64_t, thread, THREAD_NEXT);
        // 3.10 does not tell, so only its main thread is known, which is the last.
        pid_t tid = layout->thread_id ? FIELD(pid_t, thread, layout->thread_id)
                    : address         ? 0
                                      : id.pid;
        if (!tid && id.tid != id.pid)
            return 0;
        if (tid == id.tid || tid == (python->last_thread ?: id.pid))
            frame = FIELD(uint64_t, thread, layout->thread_frame);
        if (tid == id.tid) {
            python->last_thread = tid;
            break;
        }
    }
    return frame && layout->through_cframe >= 0 ? read_word(target, frame + layout->through_cframe)
                                                : frame;
}

static bool read_string(const struct target *target, uint64_t address, char text[PATH_MAX]) {
    static uint64_t string[(OBJECT_BYTES + PATH_MAX * sizeof(uint32_t)) / sizeof(uint64_t)];
    const struct python_layout *layout = target->python->layout;
    size_t size = read_object(target, address, string) ? python_string_size(layout, string) : 0;
    if (!size || size > sizeof string ||
        (size > OBJECT_BYTES && target_read(target, address, string, size) != size))
        return false;
    python_string(layout, string, text, PATH_MAX);
    return true;
}

// Points the copy of a code object to copies of its tables.
static uint32_t read_line(const struct target *target, uint64_t address, object_copy code,
                          uint64_t position) {
    static uint64_t table[LONGEST_LINE_TABLE / sizeof(uint64_t)];
    const struct python_layout *layout = target->python->layout;
    uint64_t *lines = &code[layout->code_lines / sizeof *code];
    size_t header = layout->object_size + BYTES_DATA;
    uint64_t length = read_word(target, *lines + layout->object_size + OBJECT_LENGTH);
    if (length > sizeof table - header ||
        target_read(target, *lines, table, header + length) != header + length ||
        FIELD(uint64_t, table, layout->object_size + OBJECT_LENGTH) != length)
        return 0;
    *lines = (uintptr_t)table;
    uint64_t moved_by = layout->code_instructions ? (uintptr_t)code - address : 0;
    if (layout->code_copies) {
        static uint64_t copies[MOST_COPIES];
        memset(copies, 0, sizeof copies);
        uint64_t *field = &code[layout->code_copies / sizeof *code];
        target_read(target, *field, copies, sizeof copies);
        copies[0] = copies[0] < MOST_COPIES ? copies[0] : MOST_COPIES - 1;
        for (size_t i = 1; i <= copies[0]; i++)
            copies[i] += moved_by;
        *field = (uintptr_t)copies;
    }
    return python_line(layout, code, position + moved_by);
}

static bool is_code(const struct target *target, const object_copy object) {
    size_t header = target->python->layout->object_size;
    uint64_t type = FIELD(uint64_t, object, header - sizeof type);
    uint64_t name = read_word(target, read_word(target, type + header + TYPE_NAME));
    return memcmp(&name, "code", sizeof "code") == 0;
}

static struct frame_key users_frame(const struct target *target, struct ledger *ledger,
                                    uint64_t address, uint64_t *read_at) {
    const struct python_layout *layout = target->python->layout;
    object_copy frame;
    for (int i = 0; i < MOST_FRAMES && read_object(target, address, frame); i++) {
        *read_at = clock_now();
        address = FIELD(uint64_t, frame, layout->frame_previous);
        uint64_t code_address = FIELD(uint64_t, frame, layout->frame_code) & ~TAG_BITS;
        uint64_t *known = &target->python->library_codes[code_address % KNOWN_CODES];
        object_copy code;
        char file[PATH_MAX];
        char function[PATH_MAX];
        if (*known == code_address ||
            (layout->frame_owner &&
             FIELD(uint8_t, frame, layout->frame_owner) >= FIRST_HIDDEN_OWNER))
            continue;
        if (!read_object(target, code_address, code) || !is_code(target, code) ||
            !read_string(target, FIELD(uint64_t, code, layout->code_file), file))
            break;
        if (!python_file_is_users(file)) {
            *known = code_address;
            continue;
        }
        uint32_t line = read_line(target, code_address, code,
                                  FIELD(uint64_t, frame, layout->frame_position) &
                                      python_position_mask(layout));
        if (!line || !read_string(target, FIELD(uint64_t, code, layout->code_name), function))
            break;
        struct frame_key key = {line, intern_text(ledger, file), intern_text(ledger, function)};
        return key.module ? key : (struct frame_key){0};
    }
    return (struct frame_key){0};
}

struct frame_key python_line_of(struct target *target, struct ledger *ledger, struct thread_id id,
                                const struct sample *sample) {
    struct python_target *python = prepare(target, ledger);
    if (!python)
        return (struct frame_key){0};
    // Most samples are heard of too late. They go where the last prompt one like them went, and so
    // each line gets its share.
    struct seen_line *seen = &python->seen[sample->address % SEEN_LINES];
    uint64_t read_at = clock_now();
    if (read_at < sample->time + PROMPT) {
        struct frame_key line =
            users_frame(target, ledger, innermost_frame(target, python, id), &read_at);
        if (line.function && read_at < sample->time + PROMPT)
            *seen = (struct seen_line){sample->address, line};
    }
    return seen->address == sample->address ? seen->line : (struct frame_key){0};
}
