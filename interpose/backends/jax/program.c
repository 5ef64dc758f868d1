#include "interpose/backends/jax/program.h"

#include <sys/mman.h>

#include "base/system.h"
#include "interpose/backends/jax/instructions.h"

struct reader {
    struct module module;
    struct computation *computation; // whose work is being found
    struct map known;                // its work, by operation
    bool is_optimised;
    int64_t partitions;
};

// It stands for work that cannot be priced, and so goes where that goes.
static const char UNPRICED[] = "";

static void add_work(struct reader *reader, const struct operation *operation, uint64_t times) {
    struct arena *arena = reader->module.arena;
    struct {
        const char *routine, *type, *shape;
        int64_t sizes[MAX_SHAPE_SIZES];
        uint64_t flops, accuracy;
    } key = {operation->routine,         operation->type,    operation->shape, {0},
             (uint64_t)operation->flops, operation->accuracy};
    memcpy(key.sizes, operation->sizes, (size_t)operation->size_count * sizeof *key.sizes);
    bool is_new;
    struct work *work =
        times ? map_get(arena, &reader->known, &key, sizeof key, sizeof *work, &is_new) : NULL;
    if (work && is_new && list_push(arena, &reader->computation->work, work))
        work->operation = *operation;
    if (work && __builtin_add_overflow(work->times, times, &work->times))
        work->times = UINT64_MAX;
}

static void add_mark(struct reader *reader, const char *routine, enum accuracy accuracy) {
    struct operation operation;
    operation_init(&operation);
    operation.routine = routine;
    operation.type = "other";
    operation.accuracy = accuracy;
    add_work(reader, &operation, 1);
}

static void add_call(struct reader *reader, const struct computation *called, uint64_t turns,
                     bool is_estimate) {
    if (!called || called == reader->computation)
        return;
    LIST_FOR_EACH(struct work, work, called->work) {
        struct operation operation = work->operation;
        uint64_t times;
        operation.accuracy = operation.accuracy ?: is_estimate ? ACCURACY_ESTIMATE : ACCURACY_EXACT;
        add_work(reader, &operation,
                 __builtin_mul_overflow(work->times, turns, &times) ? UINT64_MAX : times);
    }
}

static flops_t flops_of(const struct computation *computation) {
    flops_t flops = 0;
    LIST_FOR_EACH(struct work, work, computation->work) {
        flops = flops_add(flops, flops_multiply(work->operation.flops, work->times));
    }
    return flops;
}

static const struct computation *called_as(const struct reader *reader,
                                           const struct instruction *instruction,
                                           const char *attribute) {
    return computation_at(&reader->module, attribute_in(instruction->attributes, attribute));
}

// Where the length depends on data, only the first test of the condition is sure to run.
static void add_loop(struct reader *reader, const struct instruction *loop) {
    const struct computation *condition = called_as(reader, loop, "condition"),
                             *body = called_as(reader, loop, "body");
    if (!condition || !body || (!condition->work.count && !body->work.count))
        return;
    int64_t turns = turns_of(loop);
    add_call(reader, condition, turns < 0 ? 1 : (uint64_t)turns + 1, false);
    add_call(reader, body, turns < 0 ? 0 : (uint64_t)turns, false);
    if (turns < 0)
        add_mark(reader, DATA_DEPENDENT_LOOP, ACCURACY_LOWER_BOUND);
}

static bool is_whole(const struct computation *computation) {
    LIST_FOR_EACH(struct work, work, computation->work) {
        if (!work->operation.flops)
            return false;
    }
    return true;
}

// The branch that does least is counted.
static void add_choice(struct reader *reader, const struct instruction *choice) {
    const char *first = attribute_in(choice->attributes, "branch_computations");
    const char *name = first ? first + 1 : attribute_in(choice->attributes, "true_computation");
    const struct computation *least = NULL;
    bool differ = false;
    for (const struct computation *branch;
         name && (branch = computation_at(&reader->module, name));) {
        differ |= (least && flops_of(branch) != flops_of(least)) || !is_whole(branch);
        least = !least || flops_of(branch) < flops_of(least) ? branch : least;
        name += strcspn(name, ",}");
        name = !first                    ? attribute_in(name, "false_computation")
               : starts_with(name, ", ") ? name + 2
                                         : NULL;
        name += name && starts_with(name, "/*") ? strcspn(name + 1, "/") + 2 : 0;
    }
    add_call(reader, least, 1, false);
    if (differ)
        add_mark(reader, DATA_DEPENDENT_CHOICE, ACCURACY_LOWER_BOUND);
}

// Before optimisation, the body of a shard_map or a pmap is one device's part.
static void add_called(struct reader *reader, const struct instruction *instruction) {
    const struct computation *called =
        called_as(reader, instruction, "to_apply") ?: called_as(reader, instruction, "calls");
    // That of a custom_partitioning has the whole work.
    const char *listed = attribute_in(instruction->attributes, "called_computations");
    if (!called && listed)
        add_call(reader, computation_at(&reader->module, listed + 1), 1, true);
    if (!called || !called->work.count)
        return;
    size_t length = strcspn(called->name, " ");
    bool is_part =
        !reader->is_optimised && reader->partitions > 1 &&
        (memmem(called->name, length, "manual_computation", strlen("manual_computation")) ||
         memmem(called->name, length, "shmap_body", strlen("shmap_body")));
    // A reduction or a sort calls its function any number of times.
    if (has_opcode(instruction, "call") || has_opcode(instruction, "fusion"))
        add_call(reader, called, is_part ? (uint64_t)reader->partitions : 1, is_part);
    else
        add_mark(reader, UNPRICED, ACCURACY_EXACT);
}

static void add_instruction(struct reader *reader, const struct instruction *instruction) {
    struct operation operation;
    operation_init(&operation);
    if (has_opcode(instruction, "while"))
        add_loop(reader, instruction);
    else if (has_opcode(instruction, "conditional"))
        add_choice(reader, instruction);
    else if (!instruction_describe(instruction, reader->is_optimised, &operation))
        add_mark(reader, UNPRICED, ACCURACY_EXACT);
    else if (operation.flops)
        add_work(reader, &operation, 1);
    else if (strchr(instruction->attributes, '%') || strstr(instruction->attributes, "to_apply="))
        add_called(reader, instruction);
}

static struct program keep(struct list found) {
    struct program program = {0};
    void *memory = found.count ? mmap(NULL, found.count * sizeof(struct work),
                                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                               : NULL;
    if (memory == MAP_FAILED)
        return (struct program){.is_unreadable = true};
    program.work = memory;
    LIST_FOR_EACH(struct work, work, found) {
        program.has_unpriced |= work->operation.routine == UNPRICED;
        program.work[program.count++] = *work;
    }
    return program;
}

static int64_t header_number(const char *header, const char *label) {
    const char *at = strstr(header, label);
    return number_in(at ? at + strlen(label) : NULL, 1);
}

struct program program_read(char *text, bool is_optimised) {
    AUTO_RELEASE struct arena arena = {0};
    struct reader reader = {.is_optimised = is_optimised};
    if (!module_read(&reader.module, &arena, text))
        return (struct program){.is_unreadable = true};
    reader.partitions = header_number(text, " num_partitions=");
    LIST_FOR_EACH(struct computation, computation, reader.module.computations) {
        reader.computation = computation;
        reader.known = (struct map){0};
        LIST_FOR_EACH(struct instruction, instruction, computation->instructions) {
            add_instruction(&reader, instruction);
        }
    }
    // After optimisation, the whole module is one device's part.
    int64_t devices =
        header_number(text, " replica_count=") * (is_optimised ? reader.partitions : 1);
    struct computation all = {0};
    reader.computation = &all;
    reader.known = (struct map){0};
    add_call(&reader, reader.module.entry, (uint64_t)devices, is_optimised);
    return arena.exhausted ? (struct program){.is_unreadable = true} : keep(all.work);
}

void program_release(struct program *program) {
    if (program->count)
        munmap(program->work, program->count * sizeof *program->work);
    *program = (struct program){0};
}
