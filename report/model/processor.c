// What the kernel says of the processor.
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/system.h"
#include "report/model/machine.h"
#include "session/job.h"

// AMD's families that take two turns for their widest vectors: Zen and Zen+, and Zen 4.
#define AMD_ZEN 23
#define FIRST_ZEN_2_MODEL 48
#define AMD_ZEN_4 25

// The first processor's value of a field of /proc/cpuinfo, up to the end of its line.
static const char *field(const char *info, const char *name) {
    for (const char *line = info; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (!starts_with(line, name))
            continue;
        const char *rest = line + strlen(name) + strspn(line + strlen(name), " \t");
        if (*rest == ':')
            return rest + 1 + (rest[1] == ' ');
    }
    return "";
}

static uint64_t leading_number(const char *text) {
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

static bool has_word(const char *line, const char *word) {
    for (size_t length; (length = strcspn(line, " \n")); line += length + (line[length] == ' '))
        if (length == strlen(word) && starts_with(line, word))
            return true;
    return false;
}

static uint64_t read_number(int cpu, const char *name, uint64_t otherwise) {
    char path[100];
    char value[32];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/%s", cpu, name);
    return read_small_file(path, value, sizeof value) ? leading_number(value) : otherwise;
}

// The threads of one core share its vector units.
static uint32_t count_cores(const cpu_set_t *cpus) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            CPU_SET(read_number(cpu, "topology/thread_siblings_list", (uint64_t)cpu), &cores);
    return (uint32_t)CPU_COUNT(&cores);
}

static void describe_cores(struct processor *processor) {
    cpu_set_t allowed = {0};
    add_own_cpus(&allowed);
    int first = 0;
    while (first < CPU_SETSIZE - 1 && !CPU_ISSET(first, &allowed))
        first++;
    processor->hertz = read_number(first, "cpufreq/cpuinfo_max_freq", 0) * 1000;
    processor->cores = count_cores(&allowed);
}

uint32_t machine_cores_of_job(const struct ledger *ledger) {
    cpu_set_t cpus = {0};
    add_own_cpus(&cpus);
    job_add_cpus(ledger, &cpus);
    return count_cores(&cpus);
}

uint32_t machine_all_cores(void) {
    cpu_set_t all;
    CPU_ZERO(&all);
    for (long cpu = sysconf(_SC_NPROCESSORS_CONF); cpu-- > 0;)
        CPU_SET(cpu, &all);
    return count_cores(&all);
}

// Arm's processors give only their numbers. Four 128-bit units count as two of 256 bits.
static void describe_arm(struct processor *processor, const char *info) {
    static const struct {
        const char *part;
        const char *name;
        uint32_t vector_bits;
    } cores[] = {
        {"0xd0c", "N1", 128}, {"0xd49", "N2", 128}, {"0xd40", "V1", 256}, {"0xd4f", "V2", 256}};
    const char *maker = field(info, "CPU implementer");
    const char *part = field(info, "CPU part");
    snprintf(processor->name, sizeof processor->name, "Arm %.4s %.5s", maker, part);
    processor->has_fma = true;
    for (size_t i = 0; starts_with(maker, "0x41") && i < sizeof cores / sizeof *cores; i++) {
        if (starts_with(part, cores[i].part)) {
            snprintf(processor->name, sizeof processor->name, "Arm Neoverse %s", cores[i].name);
            processor->vector_bits = cores[i].vector_bits;
        }
    }
}

struct processor machine_processor(void) {
    struct processor processor = {0};
    char info[4096];
    read_small_file("/proc/cpuinfo", info, sizeof info);
    const char *name = field(info, "model name");
    snprintf(processor.name, sizeof processor.name, "%.*s", (int)strcspn(name, "\n"), name);
    describe_cores(&processor);
    processor.hertz = processor.hertz ?: leading_number(field(info, "cpu MHz")) * 1000000;

    if (*field(info, "CPU part")) {
        describe_arm(&processor, info);
        return processor;
    }

    const char *flags = field(info, "flags");
    uint64_t family = starts_with(field(info, "vendor_id"), "AuthenticAMD")
                          ? leading_number(field(info, "cpu family"))
                          : 0;
    processor.vector_bits = has_word(flags, "avx512f") ? 512 : has_word(flags, "avx") ? 256 : 128;
    if (family == AMD_ZEN_4)
        processor.vector_bits = 256;
    if (family == AMD_ZEN && leading_number(field(info, "model")) < FIRST_ZEN_2_MODEL)
        processor.vector_bits = 128;
    processor.has_fma = has_word(flags, "fma");
    processor.has_bfloat16 = has_word(flags, "avx512_bf16");
    processor.has_tiles = has_word(flags, "amx_bf16");
    return processor;
}

const char *machine_vectors(void) {
    char info[4096];
    read_small_file("/proc/cpuinfo", info, sizeof info);
    const char *flags = *field(info, "Features") ? field(info, "Features") : field(info, "flags");
    return has_word(flags, "avx512vl")                         ? "AVX-512"
           : has_word(flags, "avx2") && has_word(flags, "fma") ? "AVX2"
           : has_word(flags, "avx")                            ? "AVX"
           : has_word(flags, "sse2")                           ? "SSE"
           : has_word(flags, "sve")                            ? "SVE"
           : has_word(flags, "asimd")                          ? "NEON"
                                                               : NULL;
}
