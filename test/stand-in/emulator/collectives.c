/* The instructions that a warp executes as one, and the arithmetic that kernels get from the device. */
#include "base/element.h"
#include "test/stand-in/emulator/adder.h"
#include "test/stand-in/emulator/block.h"
#include "test/stand-in/emulator/fragments.h"

static float f16_values[1 << 16];

static float f16_to_float(uint16_t half) { return f16_values[half]; }

struct product {
    float *sums;
    const unsigned *a, *b;
    enum adder adder;
};

/* TF32 ignores the last 13 bits. */
static inline float operand_at(enum operand_type type, const unsigned *words, int e) {
    if (type == OPERAND_F32) return float_of_bits(words[e]);
    if (type == OPERAND_TF32) return float_of_bits(words[e] & ~0x1FFFU);
    const uint16_t half = (uint16_t)(words[e / 2] >> e % 2 * 16);
    return type == OPERAND_F16 ? f16_values[half] : bf16_widen(half);
}

/* WMMA wants the same operands in both halves of the warp. Hardware does not say what happens otherwise. */
static bool halves_differ(struct product *const *lanes) {
    for (int lane = 0; lane < SIDE; lane++)
        if (memcmp(lanes[lane]->a, lanes[lane + SIDE]->a, 32) != 0 ||
            memcmp(lanes[lane]->b, lanes[lane + SIDE]->b, 32) != 0)
            return true;
    return false;
}

static inline __attribute__((always_inline)) void multiply_warp(enum family family, enum operand_type type,
                                                                void *const *operands) {
    struct product *const *lanes = (struct product *const *)operands;
    const struct instruction_shape shape = instruction_shape(family, type);
    float a[SIDE][2 * SIDE];
    float b[2 * SIDE][SIDE];
    float sums[SIDE][SIDE];
    for (int lane = 0; lane < (family == FAMILY_WMMA ? SIDE : shape.lanes); lane++) {
        for (int e = 0; e < shape.a_count; e++) {
            const struct cell cell = cell_of_a(family, type, lane, e);
            a[cell.row][cell.column] = operand_at(type, lanes[lane]->a, e);
        }
        for (int e = 0; e < shape.b_count; e++) {
            const struct cell cell = cell_of_b(family, type, lane, e);
            b[cell.row][cell.column] = operand_at(type, lanes[lane]->b, e);
        }
    }
    const float spoiler = family == FAMILY_WMMA && halves_differ(lanes) ? NAN : 0;
    for (int lane = 0; lane < shape.lanes; lane++)
        for (int e = 0; e < shape.sum_count; e++) {
            const struct cell cell = cell_of_sum(family, lane, e);
            sums[cell.row][cell.column] = lanes[lane]->sums[e] + spoiler;
        }
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < shape.columns; column += 4) {
            four *place = (four *)&sums[row][column];
            *place = add(lanes[0]->adder, (struct dots){*place, a[row], &b[0][column], shape.depth});
        }
    for (int lane = 0; lane < shape.lanes; lane++)
        for (int e = 0; e < shape.sum_count; e++) {
            const struct cell cell = cell_of_sum(family, lane, e);
            lanes[lane]->sums[e] = sums[cell.row][cell.column];
        }
    counters.matrix_instructions++;
}

static void mma_f16(void *const *lanes) { multiply_warp(FAMILY_MMA, OPERAND_F16, lanes); }
static void mma_bf16(void *const *lanes) { multiply_warp(FAMILY_MMA, OPERAND_BF16, lanes); }
static void mma_tf32(void *const *lanes) { multiply_warp(FAMILY_MMA, OPERAND_TF32, lanes); }
static void mfma_f16(void *const *lanes) { multiply_warp(FAMILY_MFMA, OPERAND_F16, lanes); }
static void mfma_bf16(void *const *lanes) { multiply_warp(FAMILY_MFMA, OPERAND_BF16, lanes); }
static void mfma_tf32(void *const *lanes) { multiply_warp(FAMILY_MFMA, OPERAND_TF32, lanes); }
static void mfma_f32(void *const *lanes) { multiply_warp(FAMILY_MFMA, OPERAND_F32, lanes); }
static void wmma_f16(void *const *lanes) { multiply_warp(FAMILY_WMMA, OPERAND_F16, lanes); }
static void wmma_bf16(void *const *lanes) { multiply_warp(FAMILY_WMMA, OPERAND_BF16, lanes); }
static void long_mfma_f16(void *const *lanes) { multiply_warp(FAMILY_LONG_MFMA, OPERAND_F16, lanes); }
static void long_mfma_bf16(void *const *lanes) { multiply_warp(FAMILY_LONG_MFMA, OPERAND_BF16, lanes); }
static void wmma_12_f16(void *const *lanes) { multiply_warp(FAMILY_WMMA_12, OPERAND_F16, lanes); }
static void wmma_12_bf16(void *const *lanes) { multiply_warp(FAMILY_WMMA_12, OPERAND_BF16, lanes); }

/* NOLINTNEXTLINE(readability-non-const-parameter): the instruction writes the sums */
static void multiply(enum family family, enum operand_type type, enum adder adder, float *sums,
                     const unsigned *a, const unsigned *b) {
    static const collective instructions[][4] = {[FAMILY_MMA] = {mma_f16, mma_bf16, mma_tf32},
                                                 [FAMILY_MFMA] = {mfma_f16, mfma_bf16, mfma_tf32, mfma_f32},
                                                 [FAMILY_WMMA] = {wmma_f16, wmma_bf16},
                                                 [FAMILY_LONG_MFMA] = {long_mfma_f16, long_mfma_bf16},
                                                 [FAMILY_WMMA_12] = {wmma_12_f16, wmma_12_bf16}};
    block_meet(instructions[family][type], &(struct product){sums, a, b, adder});
}

struct matrix_row {
    uint16_t elements[8];
    struct chunk result;
};

static void deal_rows(void *const *operands) {
    struct matrix_row *const *lanes = (struct matrix_row *const *)operands;
    for (int lane = 0; lane < 32; lane++)
        for (int m = 0; m < 4; m++)
            memcpy(&lanes[lane]->result.words[m], &lanes[m * 8 + lane / 4]->elements[lane % 4 * 2], 4);
}

static void deal_columns(void *const *operands) {
    struct matrix_row *const *lanes = (struct matrix_row *const *)operands;
    for (int lane = 0; lane < 32; lane++)
        for (int m = 0; m < 4; m++) {
            struct matrix_row *const *pair = lanes + m * 8 + lane % 4 * 2;
            lanes[lane]->result.words[m] = pair[0]->elements[lane / 4] | (unsigned)pair[1]->elements[lane / 4]
                                                                             << 16;
        }
}

static struct chunk load_matrices(int address, bool transposes) {
    struct matrix_row row;
    row.result = machine.load_shared(address, sizeof row.elements);
    memcpy(row.elements, &row.result, sizeof row.elements);
    block_meet(transposes ? deal_columns : deal_rows, &row);
    return row.result;
}

struct request {
    unsigned word, answer;
    int thread;
};

static void answer_requests(void *const *operands) {
    struct request *const *lanes = (struct request *const *)operands;
    for (int lane = 0; lane < block_warp_size(); lane++)
        lanes[lane]->answer = lanes[lanes[lane]->thread % block_warp_size()]->word;
}

static unsigned word_of_thread(unsigned word, int thread) {
    struct request request = {word, 0, thread};
    block_meet(answer_requests, &request);
    return request.answer;
}

static void swap_words(void *const *words) {
    for (int lane = 0; lane < SIDE; lane++) {
        const unsigned word = *(unsigned *)words[lane];
        *(unsigned *)words[lane] = *(unsigned *)words[lane + SIDE];
        *(unsigned *)words[lane + SIDE] = word;
    }
}

static unsigned swap_half_warps(unsigned word) {
    block_meet(swap_words, &word);
    return word;
}

void collectives_install(struct machine *into) {
    for (unsigned half = 0; half <= UINT16_MAX; half++) f16_values[half] = f16_widen((uint16_t)half);
    into->multiply = multiply;
    into->load_matrices = load_matrices;
    into->word_of_thread = word_of_thread;
    into->swap_half_warps = swap_half_warps;
    into->f16_to_float = f16_to_float;
    into->f16_from_float = f16_narrow;
    into->bf16_from_float = bf16_narrow;
    into->expf = expf;
    into->erfcf = erfcf;
    into->exp = exp;
    into->erfc = erfc;
}
