/* wgmma, of which each warp computes its own 16 rows. Until a product has been waited for, the registers of
 * its sums hold NaN, and its operands count as being read. */
#include "base/element.h"
#include "test/stand-in/emulator/adder.h"
#include "test/stand-in/emulator/fragments.h"
#include "test/stand-in/emulator/shared.h"

enum { LANES = 32, MOST_COLUMNS = 256, SLICE_BYTES = 32, MOST_SUMS = 4, MOST_READS = 1 << 14 };

static struct warp {
    bool is_fenced;
    unsigned group, started, ended; /* the last two count reads */
    struct sums {
        float *lanes[LANES]; /* null if it is free */
        int columns;
        unsigned group;
        float values[SIDE][MOST_COLUMNS];
    } sums[MOST_SUMS];
    struct read {
        int address;
        unsigned group;
    } reads[MOST_READS];
} warps[MAX_WARPS];

void wgmma_start(void) {
    for (struct warp *warp = warps; warp < warps + MAX_WARPS; warp++) {
        warp->is_fenced = false;
        warp->ended = warp->started;
        for (int i = 0; i < MOST_SUMS; i++) warp->sums[i].lanes[0] = NULL;
    }
}

static void exchange(struct sums *sums, bool takes) {
    for (int lane = 0; lane < LANES; lane++)
        for (int e = 0; e < sums->columns / 2; e++) {
            const struct cell cell = cell_of_group_sum(lane, e);
            if (takes) sums->values[cell.row][cell.column] = sums->lanes[lane][e];
            sums->lanes[lane][e] = takes ? NAN : sums->values[cell.row][cell.column];
        }
}

static struct sums *sums_of(struct warp *warp, struct group_product *const *lanes) {
    struct sums *unused = NULL;
    for (struct sums *sums = warp->sums; sums < warp->sums + MOST_SUMS; sums++) {
        if (sums->lanes[0] == lanes[0]->sums) return sums;
        if (!sums->lanes[0]) unused = sums;
    }
    if (!unused) block_fault(EMULATOR_BAD_LAUNCH, "more than %d sums are in flight", MOST_SUMS);
    if (!warp->is_fenced) block_fault(EMULATOR_MISSING_FENCE, "wgmma took registers with no fence before it");
    unused->columns = lanes[0]->columns;
    for (int lane = 0; lane < LANES; lane++) unused->lanes[lane] = lanes[lane]->sums;
    exchange(unused, true);
    return unused;
}

/* Reads 16 rows or columns, from `first` on. Each term of each goes to `to`, at the given steps. */
static void read_operand(struct warp *warp, enum operand_type type, uint64_t descriptor, bool is_transposed,
                         int first, float *to, int line_step, int term_step) {
    const int each = type == OPERAND_TF32 ? 4 : 2, count = LINE / each;
    if (descriptor >> 62 == 0 || (descriptor >> 49 & 7) != 0)
        block_fault(EMULATOR_BAD_OPERAND, "only swizzled operands at aligned addresses are emulated");
    for (int line = 0; line < SIDE; line += is_transposed ? count : 1)
        for (int term = 0; term < SLICE_BYTES / each; term += is_transposed ? 1 : count) {
            const int address = (int)described_address(descriptor, is_transposed, (unsigned)each,
                                                       (unsigned)(first + line), (unsigned)term) -
                                SHARED_START;
            if (warp->started - warp->ended == MOST_READS)
                block_fault(EMULATOR_BAD_LAUNCH, "too many products are in flight");
            const void *chunk = shared_start_reading(address, 256U >> (descriptor >> 62));
            warp->reads[warp->started++ % MOST_READS] = (struct read){address, warp->group};
            float *place = to + line * line_step + term * term_step;
            for (int e = 0; e < count; e++, place += is_transposed ? line_step : term_step)
                *place = type == OPERAND_TF32  ? float_of_bits(((const unsigned *)chunk)[e] & ~0x1FFFU)
                         : type == OPERAND_F16 ? machine.f16_to_float(((const uint16_t *)chunk)[e])
                                               : bf16_widen(((const uint16_t *)chunk)[e]);
        }
}

static void multiply(void *const *operands) {
    struct group_product *const *lanes = (struct group_product *const *)operands;
    const struct group_product *product = lanes[0];
    for (int lane = 1; lane < LANES; lane++)
        if (lanes[lane]->a != product->a || lanes[lane]->b != product->b)
            block_fault(EMULATOR_DIVERGENCE, "the lanes give wgmma different descriptors");
    struct warp *warp = &warps[running_warp];
    struct sums *sums = sums_of(warp, lanes);
    sums->group = warp->group;
    float a[SIDE][SIDE], b[SIDE][SIDE];
    read_operand(warp, product->type, product->a, product->a_is_transposed, running_warp % 4 * SIDE, a[0],
                 SIDE, 1);
    for (int first = 0; first < product->columns; first += SIDE) {
        read_operand(warp, product->type, product->b, product->b_is_transposed, first, b[0], 1, SIDE);
        for (int row = 0; row < SIDE; row++)
            for (int column = 0; column < SIDE; column += 4) {
                four *place = (four *)&sums->values[row][first + column];
                *place = add(ADDER_HOPPER, (struct dots){*place, a[row], &b[0][column],
                                                         product->type == OPERAND_TF32 ? 8 : 16});
            }
    }
    counters.matrix_instructions++;
}

static void fence(void *const *operands) {
    (void)operands;
    warps[running_warp].is_fenced = true;
}

static void commit(void *const *operands) {
    (void)operands;
    warps[running_warp].group++;
}

static void wait_for_groups(void *const *operands) {
    const unsigned left = *(const unsigned *)operands[0];
    struct warp *warp = &warps[running_warp];
    for (; warp->ended != warp->started && warp->group - warp->reads[warp->ended % MOST_READS].group > left;
         warp->ended++)
        shared_end_reading(warp->reads[warp->ended % MOST_READS].address);
    for (struct sums *sums = warp->sums; sums < warp->sums + MOST_SUMS; sums++) {
        if (!sums->lanes[0] || warp->group - sums->group <= left) continue;
        exchange(sums, false);
        sums->lanes[0] = NULL;
        warp->is_fenced = false;
    }
    shared_meet_warp();
}

static void product_start(struct group_product product) { block_meet(multiply, &product); }
static void products_fence(void) { block_meet(fence, NULL); }
static void products_commit(void) { block_meet(commit, NULL); }
static void products_wait(int left) { block_meet(wait_for_groups, &left); }

void wgmma_install(struct machine *into) {
    into->product_start = product_start;
    into->products_fence = products_fence;
    into->products_commit = products_commit;
    into->products_wait = products_wait;
}
