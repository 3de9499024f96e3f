#include "context/cpu.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/names.h"
#include "base/text/append.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* In order of vector width, so that a cap from another architecture means something too. */
enum isa { ISA_PORTABLE, ISA_NEON, ISA_AVX2, ISA_AVX512 };

static const struct name isa_names[] = {
    {"avx512", ISA_AVX512}, {"avx2", ISA_AVX2}, {"neon", ISA_NEON}, {"portable", ISA_PORTABLE}, {NULL, 0}};

#ifdef __x86_64__

static const struct cpu_kernels *widest_kernels(enum isa cap) {
    __builtin_cpu_init();
    unsigned features[4] = {0};
    __get_cpuid(1, features, features + 1, features + 2, features + 3);
    const bool has_avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (features[2] & bit_F16C);
    if (cap < ISA_AVX2 || !has_avx2) return &cpu_kernels_portable;
    if (cap >= ISA_AVX512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        return &cpu_kernels_avx512;
    return &cpu_kernels_avx2;
}

/* A hypervisor may give several generations one brand string, so the family and model follow it. */
static void read_model(struct cpu *cpu) {
    enum { ZEN_3 = 0x19 };
    unsigned words[13] = {0};
    for (size_t leaf = 0; leaf < 3; leaf++) {
        unsigned *into = words + 4 * leaf;
        __get_cpuid(0x80000002U + (unsigned)leaf, into, into + 1, into + 2, into + 3);
    }
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') length--;

    unsigned version[4] = {0};
    __get_cpuid(1, version, version + 1, version + 2, version + 3);
    const unsigned family = (version[0] >> 8 & 0xFU) + (version[0] >> 20 & 0xFFU);
    const unsigned number = (version[0] >> 4 & 0xFU) | (version[0] >> 12 & 0xF0U);
    (void)snprintf(cpu->model, sizeof cpu->model, "%.*s (family %u, model %u)", length, brand, family,
                   number);
    cpu->has_spare_adders = __builtin_cpu_is("amd") && family >= ZEN_3;
}

#else

static const struct cpu_kernels *widest_kernels(enum isa cap) {
#ifdef __aarch64__
    if (cap >= ISA_NEON) return &cpu_kernels_neon;
#endif
    (void)cap;
    return &cpu_kernels_portable;
}

static void read_model(struct cpu *cpu) {
    struct utsname system;
    (void)snprintf(cpu->model, sizeof cpu->model, "%s", uname(&system) == 0 ? system.machine : "unknown");
    cpu->has_spare_adders = false;
}

#endif

static int64_t cache_bytes(int name, int64_t fallback) {
    const long bytes = sysconf(name);
    return bytes > 0 ? bytes : fallback;
}

void cpu_use_kernels(struct cpu *cpu, const struct cpu_kernels *kernels) {
    cpu->kernels = kernels;
    cpu->families = 0;
    (void)snprintf(cpu->instructions, sizeof cpu->instructions, "%s", kernels->name);
    for (unsigned i = 0; i < MAX_FAMILIES; i++) {
        const struct gemm_family *family = kernels->families[i];
        if (!family || !family->product || (family->feature && !family->is_supported())) continue;
        cpu->families |= 1U << i;
        if (family->feature && !strstr(cpu->instructions, family->feature))
            APPEND(cpu->instructions, "+%s", family->feature);
    }
}

convoy_status cpu_detect(const char *max_isa, struct cpu *cpu) {
    const struct setting setting = setting_choose(max_isa, "options.max_isa", VARIABLE_MAX_ISA);
    int cap = ISA_AVX512;
    if (setting.text) {
        const convoy_status status = name_parse(isa_names, setting.source, setting.text, &cap);
        if (status != CONVOY_OK) return status;
    }
    cpu_use_kernels(cpu, widest_kernels((enum isa)cap));
    read_model(cpu);
    cpu->l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    cpu->l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10);
    /* The system reports a whole socket's, of which a core reaches one slice or shares the rest with many. */
    cpu->l3_bytes = min64(cache_bytes(_SC_LEVEL3_CACHE_SIZE, 8 << 20), 32 << 20);
    return CONVOY_OK;
}
