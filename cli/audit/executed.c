#include "cli/audit/executed.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/audit/inside.h"
#include "cli/cli.h"
#include "cli/decode/instruction.h"
#include "report/model/elementwise.h"
#include "report/model/outside.h"
#include "report/model/ownership.h"

#define LONGEST_INSTRUCTION 15
// In instructions: an entry of a linker's table, and what a detour adds to a function.
#define LONGEST_STUB 3
#define LONGEST_DETOUR 16

struct object {
    struct module module;
    struct elf_file elf; // empty if it cannot be read
};

// An instruction that has a line, or else a whole function.
struct spot {
    struct object *object; // NULL for generated code
    const char *generated; // what that is called
    struct address address;
    bool has_lines;
    bool is_under_python;
    flops_t flops;
    flops_t flops_at_address;
};

// What one instruction did in one context.
struct work {
    struct context *context;
    struct object *object;
    uint64_t address;
    flops_t amount; // FLOPs, or how often it ran if it could not be decoded
};

struct reader {
    struct executed *executed;
    struct arena arena;
    struct image *image;
    const char *generated;
    uint64_t written_at;
    const char *path; // the last that was asked for, and its object
    struct object *object;
    struct list arithmetic;
    struct list undecoded;
};

static struct object *object_of(struct reader *reader, const char *path) {
    if (path == reader->path)
        return reader->object;
    struct executed *executed = reader->executed;
    bool is_new;
    struct object *object =
        map_get(executed->arena, &executed->objects, path, strlen(path), sizeof *object, &is_new);
    int file = object && is_new ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0 && elf_file_open(&object->elf, file))
        object->module = (struct module){.path = arena_copy_text(executed->arena, path),
                                         .build_id = object->elf.build_id,
                                         .modified = object->elf.modified};
    if (file >= 0)
        close(file);
    // A file that has changed since is not the one that ran.
    bool is_usable = object && object->module.path && object->elf.modified <= reader->written_at;
    reader->path = path;
    reader->object = is_usable ? object : NULL;
    return reader->object;
}

// Finds the code at an address of the file's, or at a position in it, and gives the other too.
static bool locate(const struct elf_file *elf, bool by_address, uint64_t *address,
                   uint64_t *position) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)elf->bytes;
    if (header->e_phoff > elf->size ||
        header->e_phnum > (elf->size - header->e_phoff) / sizeof(Elf64_Phdr))
        return false;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(elf->bytes + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++, segment++) {
        uint64_t within = by_address ? *address - segment->p_vaddr : *position - segment->p_offset;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz)
            continue;
        *address = segment->p_vaddr + within;
        *position = segment->p_offset + within;
        return *position < elf->size;
    }
    return false;
}

static bool decode(struct reader *reader, struct work *work, struct instruction *instruction) {
    uint64_t position = 0;
    const char *known = work->context->object;
    const char *path = known ?: image_file(reader->image, work->address, &position);
    if (!path) {
        uint8_t code[LONGEST_INSTRUCTION];
        size_t size =
            image_read(reader->executed->arena, reader->image, work->address, code, sizeof code);
        return instruction_decode(code, size, instruction);
    }
    work->object = object_of(reader, path);
    const struct elf_file *elf = work->object ? &work->object->elf : NULL;
    return elf && locate(elf, known, &work->address, &position) &&
           instruction_decode((const uint8_t *)elf->bytes + position, elf->size - position,
                              instruction);
}

static void read_instruction(void *self, struct context *context, uint64_t address,
                             uint64_t times) {
    struct reader *reader = self;
    struct work work = {context, NULL, address, times};
    struct instruction instruction;
    if (is_own_library(context->object))
        return;
    if (!decode(reader, &work, &instruction)) {
        list_push_copy(&reader->arena, &reader->undecoded, &work, sizeof work);
    } else if (instruction.flops) {
        work.amount *= instruction.flops;
        list_push_copy(&reader->arena, &reader->arithmetic, &work, sizeof work);
    }
}

// vfork() pops its return address, so callgrind books the rest of it in its caller's file.
static bool calls_vfork(const struct context *context) {
    LIST_FOR_EACH(struct call, call, context->calls) {
        if (strcmp(call->to->name ?: "", "vfork") == 0)
            return true;
    }
    return false;
}

// Every process has a little code outside ".text" that computes nothing. It is no loss if a process
// ended, or a library was unloaded, before that was looked at. Nor is it a loss to miss the end of
// vfork().
static bool is_glue(const struct context *context) {
    const struct context *caller = context->chain.count > 1 ? context->chain.items[1] : context;
    if (context->object)
        return calls_vfork(context);
    if (starts_with(base_name(caller->object ?: ""), "ld-"))
        return true;
    bool is_detour = is_own_library(caller->object);
    LIST_FOR_EACH(struct call, call, context->calls) {
        is_detour |= is_own_library(call->to->object);
    }
    return context->calls.count &&
           context->instructions <= (is_detour ? LONGEST_DETOUR : LONGEST_STUB);
}

static bool has_python(struct list contexts) {
    LIST_FOR_EACH(struct context, context, contexts) {
        if (starts_with(context->name, "_PyEval_Eval"))
            return true;
    }
    return false;
}

static void add_outside(struct reader *reader, const struct work *work, flops_t flops,
                        bool is_under_python) {
    struct executed *executed = reader->executed;
    const struct context *context = work->context;
    struct text key = {.arena = &reader->arena};
    text_format(&key, "%p ", (void *)work->object);
    if (context->has_lines)
        text_add(&key, as_integer(work->address).text);
    else
        text_add(&key, work->object ? context->name : reader->generated);
    bool is_new;
    struct spot *spot =
        map_get(executed->arena, &executed->spots, key.bytes, key.length, sizeof *spot, &is_new);
    if (!spot)
        return;
    if (is_new) {
        *spot = (struct spot){.object = work->object,
                              .generated = reader->generated,
                              .has_lines = context->has_lines};
        list_push(executed->arena, &executed->outside, spot);
    }
    spot->is_under_python |= is_under_python;
    spot->flops += flops;
    if (flops > spot->flops_at_address) {
        spot->flops_at_address = flops;
        spot->address.offset = work->address + 1; // as if a call there had returned
    }
}

static void add_up(struct reader *reader, struct list contexts) {
    struct executed *executed = reader->executed;
    struct list computing = {0};
    LIST_FOR_EACH(struct work, work, reader->arithmetic) {
        if (!computing.count || computing.items[computing.count - 1] != work->context)
            list_push(&reader->arena, &computing, work->context);
    }
    executed->has_calls |= find_inside(&reader->arena, contexts, computing);
    bool is_under_python = has_python(contexts);
    LIST_FOR_EACH(struct work, work, reader->arithmetic) {
        double share = work->context->share_inside;
        flops_t inside = share >= 1 ? work->amount : (flops_t)(share * (double)work->amount + 0.5);
        executed->flops += work->amount;
        executed->in_calls += inside;
        if (work->context->runs_inside && work->context->runs_outside)
            executed->shared_out += work->amount;
        if (inside < work->amount)
            add_outside(reader, work, work->amount - inside, is_under_python);
    }
    LIST_FOR_EACH(struct work, work, reader->undecoded) {
        executed->undecoded_instructions += is_glue(work->context) ? 0 : work->amount;
    }
}

bool executed_add_dump(struct executed *executed, const struct saved_dump *dump) {
    struct stat status;
    FILE *file = path_status(dump->path, &status) ? fopen(dump->path, "re") : NULL;
    if (!file)
        return false;
    struct reader reader = {
        .executed = executed,
        .image = dump->image,
        .generated = image_name(dump->image),
        .written_at = (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec,
    };
    struct list contexts = {0};
    bool is_whole = dump_read(&reader.arena, file, &contexts, read_instruction, &reader);
    fclose(file);
    add_up(&reader, contexts);
    is_whole &= !reader.arena.exhausted;
    arena_release(&reader.arena);
    return is_whole;
}

static bool spot_precedes(const void *a, const void *b) {
    return ((const struct spot *)a)->address.offset < ((const struct spot *)b)->address.offset;
}

static struct place place_of(const struct spot *spot) {
    if (!spot->object)
        return (struct place){.module = spot->generated};
    struct list places = spot->address.places;
    if (!places.count)
        return (struct place){.module = spot->object->module.path};
    struct place place = user_place(places);
    if (spot->has_lines && place_is_users(&place))
        return place;
    // A whole function, since a library's lines would only scatter its FLOPs.
    place = *(struct place *)places.items[places.count - 1];
    place.file = NULL;
    place.line = 0;
    return place;
}

void executed_hand_in(struct executed *executed, struct profile *profile) {
    struct arena *arena = executed->arena;
    list_sort(arena, &executed->outside, spot_precedes);
    LIST_FOR_EACH(struct spot, spot, executed->outside) {
        struct module *module = spot->object ? &spot->object->module : NULL;
        if (module && !module->addresses.count)
            list_push(arena, &executed->modules, module);
        if (module)
            list_push(arena, &module->addresses, &spot->address);
    }
    profile->why_no_lines = resolve_addresses(arena, &executed->modules);
    profile->audit.was_made = true;
    profile->audit.executed_flops = executed->flops;
    profile->audit.executed_in_calls = executed->in_calls;
    profile->audit.undecoded_instructions = executed->undecoded_instructions;
    LIST_FOR_EACH(struct spot, spot, executed->outside) {
        struct audited_place audited = {.place = place_of(spot), .executed_flops = spot->flops};
        audited.is_elementwise = place_is_elementwise(&audited.place, spot->is_under_python);
        audited.place.function = kernel_name(arena, audited.place.function);
        profile_add_audited(profile, audited);
    }
}
