// For a build without libdw.
#include "cli/cli.h"

const char *resolve_addresses(struct arena *arena, struct list *modules) {
    resolve_from_symbols(arena, modules);
    return "For file and line, build flopspy with libdw.";
}
