// Each call of an R function has a context, which keeps the place that it was called from. A place
// is a source reference, or "srcref"; in compiled code, an instruction whose srcref a table gives.
// The current place is in variables that R hides, so R is asked to begin one more context, which
// only copies them, and that is dropped again.
#include "interpose/site/r/r.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>

#include "base/hash.h"
#include "interpose/bind/redirect.h"
#include "interpose/site/r/console.h"
#include "interpose/site/r/objects.h"
#include "interpose/state/context.h"
#include "interpose/state/run.h"
#include "report/model/ownership.h"

#define CONTEXT_OF_FUNCTION 4
#define CONTEXT_OF_C_CODE 8
#define NO_STACK_LIMIT UINTPTR_MAX
#define MOST_LOCATION_TABLES 3
#define TOP_LEVEL "<top level>"

enum { SRCREF_FIRST_LINE, SRCREF_FIRST_BYTE, SRCREF_LAST_LINE, SRCREF_LEAST_LENGTH };

// RCNTXT, of R's Defn.h.
struct r_context {
    const struct r_context *outer;
    int kind;
    sigjmp_buf jump;
    int counts[2];
    const struct r_value *arguments, *function, *callers_environment, *call, *environment;
    const void *exits[4];
    int flags[3];
    const struct r_value *bytecode;
    const uintptr_t *instruction;
    union {
        struct {
            const void *stacks[3], *nodes, *protected_nodes;
            const struct r_value *srcref;
        } from_4_0;
        struct {
            ptrdiff_t instruction_index;
            const void *stacks[3], *nodes, *protected_nodes, *frame;
            const struct r_value *srcref;
        } from_4_4;
        char room_to_grow[512];
    };
};

struct object *_Atomic r_object;

static struct {
    enum { NOT_PREPARED, UNKNOWN, FROM_4_0, FROM_4_4 } version;
    bool runs_main_loop;
    void (*begin_context)(struct r_context *context, int kind, const void *call,
                          const void *environment, const void *callers_environment,
                          const void *arguments, const void *function);
    const struct r_context *volatile *innermost;
    const struct r_value *nil, *in_bytecode, *global_environment, *base_namespace;
    const uintptr_t *stack_start, *stack_limit;
    const int *is_main_program;
} r;

// A program that embeds R may have its own copy of a variable, which R then uses.
static void *variable(const char *name) {
    return import_target(r_object, name) ?: object_variable(r_object, name);
}

static const void *value_of(const char *name) {
    const void *const *address = variable(name);
    return address ? *address : NULL;
}

static void *on_main_loop(struct binding *binding, struct call_frame *frame) {
    (void)frame;
    int error = errno;
    const int *is_interactive = variable("R_Interactive");
    r_reader **reader = variable("ptr_R_ReadConsole");
    r_busy **busy = variable("ptr_R_Busy");
    if (!r.runs_main_loop && !run.has_withdrawn && is_interactive && !*is_interactive && reader &&
        *reader && busy && *busy)
        r_console_listen(reader, busy);
    r.runs_main_loop = true;
    errno = error;
    return binding->real;
}

bool r_claim(struct object *object, const char *name, struct hook *hook) {
    if (r_object || strcmp(name, "Rf_mainloop") != 0)
        return false;
    r_object = object;
    has_interpreter = true;
    *hook = (struct hook){.handle = on_main_loop};
    return true;
}

void r_note_unloaded(const struct object *object) {
    if (object == r_object) {
        r_object = NULL;
        memset(&r, 0, sizeof r);
    }
}

// It is a whole context meanwhile, in case Rprof()'s signal comes.
static inline void note_current_place(struct r_context *context) {
    const struct r_context *innermost = *r.innermost;
    r.begin_context(context, CONTEXT_OF_C_CODE, r.nil, r.global_environment, r.base_namespace,
                    r.nil, r.in_bytecode);
    *r.innermost = innermost;
}

// R does not export its version, but a new context shows where things lie.
static void recognise(void) {
    const struct r_value *srcref = value_of("R_Srcref");
    const void *nodes = value_of("R_BCNodeStackTop");
    struct r_context known;
    memset(&known, 0xff, sizeof known);
    note_current_place(&known);
    if (known.outer != *r.innermost || known.kind != CONTEXT_OF_C_CODE || known.call != r.nil ||
        known.environment != r.global_environment || known.function != r.in_bytecode ||
        strcmp(r_name(value_of("R_SrcrefSymbol")) ?: "", "srcref") != 0)
        return;
    if (known.from_4_0.nodes == nodes && known.from_4_0.srcref == srcref)
        r.version = FROM_4_0;
    if (known.from_4_4.nodes == nodes && known.from_4_4.srcref == srcref)
        r.version = FROM_4_4;
}

// A program that turns R's check of its stack off may run R on any thread.
static bool is_on_stack_of_r(void) {
    if (*r.stack_limit == NO_STACK_LIMIT)
        return *r.is_main_program;
    return *r.stack_start - (uintptr_t)__builtin_frame_address(0) < *r.stack_limit;
}

// Put off until a counted call, and then until R has started.
__attribute__((noinline)) static void prepare(void) {
    r.innermost = r.innermost ?: variable("R_GlobalContext");
    r.stack_start = r.stack_start ?: variable("R_CStackStart");
    r.stack_limit = r.stack_limit ?: variable("R_CStackLimit");
    r.is_main_program = r.is_main_program ?: variable("R_running_as_main_program");
    bool has_all = r.innermost && r.stack_start && r.stack_limit && r.is_main_program;
    if (has_all && (!is_on_stack_of_r() || !*r.innermost))
        return;
    r.version = UNKNOWN;
    r.begin_context = object_function(r_object, "Rf_begincontext");
    r.nil = value_of("R_NilValue");
    r.in_bytecode = value_of("R_InBCInterpreter");
    r.global_environment = value_of("R_GlobalEnv");
    r.base_namespace = value_of("R_BaseNamespace");
    if (has_all && r.begin_context && r.nil && r.in_bytecode && r.global_environment &&
        r.base_namespace)
        recognise();
    if (r.version == UNKNOWN)
        run_warn("unknown_r", "This R is not one whose frames flopspy can read, so sites are shown "
                              "in native code. The total is not affected. Use R 4, or upgrade "
                              "flopspy.");
}

static inline bool is_readable(void) {
    if (!r_object || !context_is_main_thread())
        return false;
    if (r.version == NOT_PREPARED)
        prepare();
    return r.version > UNKNOWN && is_on_stack_of_r();
}

static inline const struct r_value *saved_srcref(const struct r_context *context) {
    return r.version == FROM_4_4 ? context->from_4_4.srcref : context->from_4_0.srcref;
}

// Its index, or before R 4.4 its address.
static inline uintptr_t saved_instruction(const struct r_context *context) {
    return r.version == FROM_4_4 ? (uintptr_t)context->from_4_4.instruction_index
                                 : *context->instruction;
}

// The tables that lead from instructions to other constants are the last constants.
static const struct r_value *srcref_table(const struct r_value *constants) {
    for (ptrdiff_t back = 1; back <= MOST_LOCATION_TABLES; back++) {
        const struct r_value *table =
            r_as(R_INTEGERS, r_item(R_LIST, constants, constants->vector.length - back));
        const char *class = r_first_string(r_attribute(table, "class"));
        if (!class)
            return NULL;
        if (*class == 's' && strcmp(class, "srcrefsIndex") == 0)
            return r_vector(R_INTEGERS, table);
    }
    return NULL;
}

static const struct r_value *srcref_of_instruction(const struct r_context *context) {
    const struct r_value *body = r_as(R_BYTECODE, context->bytecode);
    const struct r_value *constants = body ? r_vector(R_LIST, body->bytecode.constants) : NULL;
    const struct r_value *table = constants ? srcref_table(constants) : NULL;
    const struct r_value *code = table ? r_vector(R_INTEGERS, body->bytecode.code) : NULL;
    if (!code || !context->instruction || !table->vector.length ||
        code->vector.length < table->vector.length)
        return NULL;
    size_t width = sizeof(int) * (size_t)(code->vector.length / table->vector.length);
    size_t index = saved_instruction(context);
    if (r.version == FROM_4_0)
        index = (index - (uintptr_t)r_items(code)) / width;
    return index < (size_t)table->vector.length
               ? r_item(R_LIST, constants, ((const int *)r_items(table))[index])
               : NULL;
}

// The place at which the context was begun.
static inline const struct r_value *srcref_of(const struct r_context *context) {
    const struct r_value *srcref = saved_srcref(context);
    return srcref == r.in_bytecode ? srcref_of_instruction(context) : srcref;
}

// NULL if it is no srcref.
static const int *numbers_of(const struct r_value *srcref) {
    const struct r_value *vector = r_vector(R_INTEGERS, srcref);
    return vector && vector->vector.length >= SRCREF_LEAST_LENGTH ? r_items(vector) : NULL;
}

// Empty for a statement of the console. NULL if the user could not find the line: it is of
// parse(text =), or of an installed package, whose files R knows as aliases of one.
static const char *users_file(const struct r_value *srcfile) {
    const char *file = r_first_string(r_variable(srcfile, "filename"));
    return file && *file != '<' && !r_variable(srcfile, "original") ? file : NULL;
}

// The parents of a package's function lead through its imports to the base namespace, and only
// then to the user's environment. Returns the last before that namespace, or NULL for the user's.
static const struct r_value *package_of(const struct r_value *closure) {
    const struct r_value *last = r.base_namespace;
    for (const struct r_value *each = closure->closure.environment;
         each != r.global_environment && r_as(R_ENVIRONMENT, each);
         last = each, each = each->environment.parent)
        if (each == r.base_namespace)
            return last;
    return NULL;
}

// As it was called: f, package::f or object$f. R never frees a symbol, so the address stands for
// it.
static const char *name_of(const struct r_context *context) {
    const struct r_value *callee = r_as(R_CALL, context->call) ? context->call->pair.first : NULL;
    const char *sign = r_as(R_CALL, callee) ? r_name(callee->pair.first) : NULL;
    if (sign && (*sign == ':' || *sign == '$') && r_as(R_PAIR, callee->pair.rest) &&
        r_as(R_PAIR, callee->pair.rest->pair.rest))
        callee = callee->pair.rest->pair.rest->pair.first;
    return r_name(callee) ?: "<anonymous>";
}

static const struct r_context *function_around(const struct r_context *context) {
    while (context && !(context->kind & CONTEXT_OF_FUNCTION))
        context = context->outer;
    return context;
}

struct walk {
    struct r_stack *stack; // NULL if only the hash is wanted
    uint64_t hash;
    size_t visited;
    int depth;
    bool has_line;
    bool lacks_source; // of code that has no function of its own
};

// R's collector reuses addresses, so `identity` is made of what they hold.
static inline void add_frame(struct walk *walk, struct r_frame frame, uint64_t identity) {
    bool has_line = frame.srcref || frame.is_statement;
    // However deep the packages go, the last place is kept for the user's line.
    if (walk->depth >= MAX_SCRIPT_DEPTH - (!has_line && !walk->has_line))
        return;
    if (walk->stack)
        walk->stack->frames[walk->depth] = frame;
    walk->depth++;
    walk->has_line |= has_line;
    walk->hash = hash_word(walk->hash, identity);
}

// Returns false if the place is no line of the user's.
static bool add_line(struct walk *walk, const struct r_context *function,
                     const struct r_value *srcref) {
    const int *numbers = numbers_of(srcref);
    const struct r_value *srcfile = numbers ? r_attribute(srcref, "srcfile") : NULL;
    const char *file = srcfile ? users_file(srcfile) : NULL;
    if (!file)
        return false;
    // Each statement of the console is a file, and none comes into being while one runs.
    uint64_t identity =
        *file ? hash_bytes(file, strlen(file)) : hash_word(r_console_line(), (uintptr_t)srcfile);
    identity = hash_word(identity, (uint64_t)numbers[SRCREF_FIRST_LINE]);
    add_frame(walk, (struct r_frame){function, srcref, false},
              identity + (function ? (uintptr_t)name_of(function) : 0));
    return true;
}

static void add_function(struct walk *walk, const struct r_context *function) {
    // eval() has a second context, which is its primitive's.
    if (!r_as(R_CLOSURE, function->function))
        return;
    const char *name = name_of(function);
    const struct r_value *package = package_of(function->function);
    walk->lacks_source |= package == r.base_namespace && !walk->has_line &&
                          (strcmp(name, "source") == 0 || strcmp(name, "sys.source") == 0);
    add_frame(walk, (struct r_frame){.context = function},
              (uintptr_t)name + (uintptr_t)package * HASH_MULTIPLIER);
}

static void add_top_level(struct walk *walk, uintptr_t caller) {
    uint32_t line = r_console_line();
    // A program that embeds R makes calls of its own too.
    bool is_running = walk->depth || *r.is_main_program || object_contains(r_object, caller);
    if (is_running && !walk->has_line && (!line || walk->lacks_source || r_console_is_in_block()))
        add_frame(walk, (struct r_frame){0}, 1);
    if (line)
        add_frame(walk, (struct r_frame){.is_statement = true}, (uint64_t)line << 1);
}

static struct walk walk_contexts(const struct r_context *current, struct r_stack *stack,
                                 uintptr_t caller, bool whole) {
    struct walk walk = {.stack = stack};
    for (const struct r_context *inner = current, *function; inner; inner = function) {
        function = function_around(inner->outer);
        walk.visited++;
        if (add_line(&walk, function, srcref_of(inner))) {
            if (!whole || walk.depth == MAX_SCRIPT_DEPTH)
                break;
        } else if (function) {
            add_function(&walk, function);
        } else {
            add_top_level(&walk, caller);
        }
    }
    return walk;
}

bool r_capture(struct r_stack *stack, uintptr_t caller, bool whole) {
    if (!is_readable())
        return false;
    struct r_context current;
    note_current_place(&current);
    struct walk walk = walk_contexts(&current, stack, caller, whole);
    stack->hash = walk.hash;
    stack->depth = walk.depth;
    return walk.depth;
}

// Of the places as they lie, without looking anything up. Two calls in a row would share it wrongly
// only if the collector ran in between, and put new code at all the addresses of the old.
static uint64_t fingerprint(const struct r_context *inner, size_t count) {
    uint64_t hash = r_console_line();
    for (; inner && count; count--) {
        const struct r_value *srcref = saved_srcref(inner);
        if (srcref == r.in_bytecode && inner->instruction)
            hash = hash_word(hash + (uintptr_t)inner->bytecode, saved_instruction(inner));
        else if (srcref)
            hash = hash_word(hash + (uintptr_t)srcref->attributes, (uintptr_t)srcref);
        if ((inner = function_around(inner->outer)))
            hash = hash_word(hash, (uintptr_t)inner->call);
    }
    return hash;
}

// One step of R, such as lm()'s factorisation, may make thousands of small calls.
uint64_t r_stack_hash(uintptr_t caller) {
    static struct {
        size_t visited;
        uint64_t fingerprint;
        uint64_t hash;
    } last;
    if (!is_readable())
        return 0;
    struct r_context current;
    note_current_place(&current);
    uint64_t now = fingerprint(&current, last.visited);
    if (!last.hash || now != last.fingerprint) {
        struct walk walk = walk_contexts(&current, NULL, caller, false);
        last.fingerprint = walk.visited == last.visited ? now : fingerprint(&current, walk.visited);
        last.visited = walk.visited;
        last.hash = walk.hash;
    }
    return last.hash;
}

// An argument is evaluated where it is first used, so a block in tryCatch() runs in that function's
// context. It belongs to the function that it is written in.
static const char *name_around(struct r_frame frame) {
    int line = numbers_of(frame.srcref)[SRCREF_FIRST_LINE];
    for (const struct r_context *each = frame.context; each; each = function_around(each->outer)) {
        const struct r_value *whole = r_attribute(r_as(R_CLOSURE, each->function), "srcref");
        const int *numbers = numbers_of(whole);
        if (numbers && r_attribute(whole, "srcfile") == r_attribute(frame.srcref, "srcfile") &&
            numbers[SRCREF_FIRST_LINE] <= line && line <= numbers[SRCREF_LAST_LINE])
            return name_of(each);
    }
    return TOP_LEVEL;
}

static void describe_line(const struct r_value *srcref, struct script_place *place) {
    const struct r_value *srcfile = r_attribute(srcref, "srcfile");
    const char *file = users_file(srcfile);
    const char *folder = r_first_string(r_variable(srcfile, "wd"));
    place->line = (uint32_t)numbers_of(srcref)[SRCREF_FIRST_LINE];
    if (!*file) {
        uint32_t start = r_console_line_of(r_first_string(r_variable(srcfile, "lines")) ?: "");
        place->line += start ? start - 1 : 0;
        snprintf(place->file, sizeof place->file, "%s", start ? r_console_file() : "<console>");
    } else if (folder && !strchr("/~", *file)) {
        snprintf(place->file, sizeof place->file, "%s/%s", folder, file);
    } else {
        snprintf(place->file, sizeof place->file, "%s", file);
    }
}

void r_describe(struct r_frame frame, struct script_place *place) {
    const struct r_value *package =
        frame.context && !frame.srcref ? package_of(frame.context->function) : NULL;
    snprintf(place->function, sizeof place->function, "%s",
             frame.srcref    ? name_around(frame)
             : frame.context ? name_of(frame.context)
                             : TOP_LEVEL);
    place->line = frame.is_statement ? r_console_line() : 0;
    if (frame.srcref) {
        describe_line(frame.srcref, place);
    } else if (package) {
        const char *imports = strchr(r_first_string(r_attribute(package, "name")) ?: "", ':');
        snprintf(place->file, sizeof place->file, "<namespace%s>", imports ?: ":base");
    } else {
        snprintf(place->file, sizeof place->file, "%s",
                 frame.is_statement ? r_console_file() : SOURCELESS_FILE);
    }
}
