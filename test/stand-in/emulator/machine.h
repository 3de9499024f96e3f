/* What a kernel that was built for the emulator calls, and what the emulator finds in it. */
#ifndef CONVOY_TEST_STAND_IN_EMULATOR_MACHINE_H
#define CONVOY_TEST_STAND_IN_EMULATOR_MACHINE_H

#include "test/stand-in/emulator/emulator.h"

struct chunk {
    unsigned words[4];
};

enum family { FAMILY_MMA, FAMILY_MFMA, FAMILY_WMMA, FAMILY_LONG_MFMA /* of gfx950 */, FAMILY_WMMA_12 };
enum operand_type { OPERAND_F16, OPERAND_BF16, OPERAND_TF32, OPERAND_F32 };

/* How an instruction adds its products to a sum. */
enum adder { ADDER_ROUNDING, ADDER_AMPERE, ADDER_HOPPER };

/* One wgmma, with two descriptors. */
struct group_product {
    enum operand_type type;
    int columns;
    bool a_is_transposed, b_is_transposed;
    float *sums;
    uint64_t a, b;
};

enum { AT_CLUSTER_BARRIER = -3, SHARED_START = 1024 /* where a block's own shared memory begins */ };

/* kernels/gpu/device.h and device_hopper.h have the contracts. */
struct machine {
    int thread, first_thread; /* in the cluster: the running one, and the first of its block */
    int rank;
    unsigned block[3]; /* the cluster's first */
    void (*barrier)(int line);
    struct chunk (*load_global)(const void *from, int bytes, bool is_wanted);
    void (*store_global)(void *to, int bytes, struct chunk chunk);
    struct chunk (*load_shared)(int from, int bytes);
    void (*store_shared)(int to, int bytes, struct chunk chunk);
    void (*copy_start)(int to, const void *from, bool is_wanted);
    void (*copies_commit)(void);
    void (*copies_wait)(int left);
    struct chunk (*load_matrices)(int row, bool transposes);
    unsigned (*word_of_thread)(unsigned word, int thread);
    unsigned (*swap_half_warps)(unsigned word);
    void (*multiply)(enum family family, enum operand_type type, enum adder adder, float *sums,
                     const unsigned *a, const unsigned *b);
    void (*warp_barrier)(void);
    void (*proxy_fence)(void);
    void (*set_registers)(int count);
    void (*mbarrier_init)(int mbarrier, int arrivals);
    void (*mbarrier_arrive)(int mbarrier, int rank, int expected_bytes);
    void (*mbarrier_wait)(int mbarrier, int parity);
    void (*box_start)(int to, const void *map, int mbarrier, int ranks, int rank, const int *at,
                      const int *offsets);
    void (*products_fence)(void);
    void (*product_start)(struct group_product product);
    void (*products_commit)(void);
    void (*products_wait)(int left);
    unsigned (*tf32_to_even)(float value);
    float (*f16_to_float)(uint16_t half);
    uint16_t (*f16_from_float)(float value);
    uint16_t (*bf16_from_float)(float value);
    float (*expf)(float), (*erfcf)(float);
    double (*exp)(double), (*erfc)(double);
};

#endif
