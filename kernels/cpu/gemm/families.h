/* The one list of GEMM families. The row X(name, ...) stands for KERNEL(family_name), which a file of this
 * folder defines. */
#ifndef CONVOY_KERNELS_CPU_GEMM_FAMILIES_H
#define CONVOY_KERNELS_CPU_GEMM_FAMILIES_H

/* clang-format off */

/* Those that the solvers use unless a configuration names another. */
#define STANDARD_FAMILIES(X, ...) \
    X(f32, __VA_ARGS__) \
    X(i16, __VA_ARGS__) \
    X(bytes, __VA_ARGS__) \
    X(bf16, __VA_ARGS__) \
    X(dot, __VA_ARGS__) \
    X(grouped, __VA_ARGS__)

/* Those that compete with the standard family of their types. Each is a configuration of the engine's
 * solvers under its own name, so that find times it and the tests walk it. A new family gets its row here. */
#define OFFERED_FAMILIES(X, ...) \
    X(paired, __VA_ARGS__) \
    /* end of the rows */

/* clang-format on */

#define FAMILIES(X) STANDARD_FAMILIES(X, ) OFFERED_FAMILIES(X, )

#define FAMILY_NUMBER(name, ...) FAMILY_##name,
enum family_number {
    NO_FAMILY,
    FAMILIES(FAMILY_NUMBER) FAMILY_END,
    FIRST_OFFERED_FAMILY = FAMILY_grouped + 1
};

#endif
