#include "solvers/cpu/guard/inquiry.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "solvers/cpu/engine/common.h"

enum { CYCLES_PER_VECTOR = 4 };

/* The doubts that wait on the channels of x, or on those of y. A row of tallies is a channel at a tap, and
 * its columns are the channels of the other tensor. */
enum { ON_X, ON_Y, SIDES };

struct side {
    struct tallies tallies; /* those of the first tap, which the others follow */
    uint8_t *nonzeros;      /* of each channel, in a sample of the pixels */
};

struct inquiry {
    const struct gradient_block *block;
    struct side sides[SIDES];
    int lane_bits; /* the logarithm of the lanes */
};

/* Returns the size of the scratch, which may be null. */
static size_t lay_out(struct side *sides, int64_t taps, int64_t outputs, int64_t inputs, void *scratch) {
    struct arena arena = {scratch, 0};
    for (int which = 0; which < SIDES; which++) {
        struct tallies *tallies = &sides[which].tallies;
        tallies->row_count = which == ON_X ? inputs : outputs;
        tallies->columns = which == ON_X ? outputs : inputs;
        tallies->step = round_up(tallies->columns, LINE_FLOATS);
        const int64_t rows = taps * tallies->row_count;
        tallies->sums = arena_take(&arena, rows * tallies->step, sizeof(float));
        tallies->lacks = arena_take(&arena, rows * tallies->step, sizeof(float));
        tallies->errors = arena_take(&arena, rows * tallies->step, sizeof(float));
        tallies->vectors = arena_take(&arena, rows, sizeof(uint64_t));
        tallies->rows = arena_take(&arena, taps * words_for(tallies->row_count), sizeof(uint64_t));
        sides[which].nonzeros = arena_take(&arena, tallies->row_count, sizeof(uint8_t));
    }
    return arena.size;
}

size_t inquiry_scratch_size(const struct problem *problem, int64_t outputs, int64_t inputs) {
    struct side sides[SIDES];
    return lay_out(sides, block_taps(problem), outputs, inputs, NULL);
}

static struct tallies tallies_at(const struct side *side, int64_t tap) {
    struct tallies tallies = side->tallies;
    const int64_t row = tap * tallies.row_count;
    tallies.sums += row * tallies.step;
    tallies.lacks += row * tallies.step;
    tallies.errors += row * tallies.step;
    tallies.vectors += row;
    tallies.rows += tap * words_for(tallies.row_count);
    return tallies;
}

static bool has_open_rows(struct tallies tallies) {
    for (int64_t i = 0; i < words_for(tallies.row_count); i++)
        if (tallies.rows[i]) return true;
    return false;
}

static void count_nonzeros(const float *restrict values, int64_t count, uint8_t *restrict nonzeros) {
    for (int64_t i = 0; i < count; i++) nonzeros[i] += values[i] != 0;
}

static void inquiry_open(struct inquiry *inquiry, const struct gradient_block *block, void *scratch) {
    const struct problem *problem = block->problem;
    const int64_t taps = block_taps(problem);
    *inquiry = (struct inquiry){.block = block, .lane_bits = __builtin_ctz((unsigned)block->kernels->lanes)};
    (void)lay_out(inquiry->sides, taps, block->outputs, block->inputs, scratch);
    for (struct side *side = inquiry->sides; side < inquiry->sides + SIDES; side++) {
        const int64_t rows = side->tallies.row_count;
        memset(side->tallies.vectors, 0, (size_t)(taps * rows) * sizeof(uint64_t));
        memset(side->tallies.rows, 0, (size_t)(taps * words_for(rows)) * sizeof(uint64_t));
        memset(side->nonzeros, 0, (size_t)rows);
    }
    for (int i = 0; i < SAMPLED_PIXELS; i++) {
        const struct pixel pixel = sampled_pixel(problem, i);
        struct pixel input = block_input(block, pixel);
        for (int a = 0; a < AXES; a++) input.at[a] = clamp64(input.at[a], 0, problem->axes[a].in - 1);
        count_nonzeros(block->x + pixel_offset(&problem->x, input), block->inputs,
                       inquiry->sides[ON_X].nonzeros);
        count_nonzeros(block->y + pixel_offset(&problem->y, pixel), block->outputs,
                       inquiry->sides[ON_Y].nonzeros);
    }
}

static void open_tally(const struct inquiry *inquiry, struct tallies tallies, int64_t row, int64_t column,
                       float need) {
    const int64_t vector = column >> inquiry->lane_bits;
    const ptrdiff_t first = row * tallies.step + (vector << inquiry->lane_bits);
    if (!(tallies.vectors[row] >> vector & 1))
        for (ptrdiff_t at = first; at < first + (1 << inquiry->lane_bits); at++)
            tallies.sums[at] = tallies.lacks[at] = tallies.errors[at] = 0;
    tallies.vectors[row] |= UINT64_C(1) << vector;
    tallies.rows[row / DOUBT_BITS] |= UINT64_C(1) << row % DOUBT_BITS;
    tallies.lacks[row * tallies.step + column] = need;
}

/* One side takes the ties, so that more doubts share a vector. Returns whether the need is finite. */
static bool add_doubt(const struct inquiry *inquiry, int64_t output, int64_t tap, int64_t input) {
    const struct gradient_block *block = inquiry->block;
    const float need = block->needs[(output * block_taps(block->problem) + tap) * block->inputs + input];
    if (2 * inquiry->sides[ON_Y].nonzeros[output] < inquiry->sides[ON_X].nonzeros[input])
        open_tally(inquiry, tallies_at(&inquiry->sides[ON_Y], tap), output, input, need);
    else
        open_tally(inquiry, tallies_at(&inquiry->sides[ON_X], tap), input, output, need);
    return isfinite(need);
}

static bool list_doubts(const struct inquiry *inquiry) {
    const uint64_t *words = inquiry->block->doubts;
    for (int64_t output = 0; output < inquiry->block->outputs; output++)
        for (int64_t tap = 0; tap < block_taps(inquiry->block->problem); tap++)
            for (int64_t first = 0; first < inquiry->block->inputs; first += DOUBT_BITS)
                for (uint64_t rest = *words++; rest != 0; rest &= rest - 1)
                    if (!add_doubt(inquiry, output, tap, first + __builtin_ctzll(rest))) return false;
    return true;
}

/* Gives both sides some pixels' terms at a tap. Returns the cycles that it took, which
 * are none only if the tap has no doubts left. */
static int64_t tally_tap(const struct inquiry *inquiry, const struct block_pixel *pixels, int count,
                         int64_t tap) {
    const struct gradient_block *block = inquiry->block;
    const struct problem *problem = block->problem;
    const struct axis *height = &problem->axes[HEIGHT];
    const struct axis *width = &problem->axes[WIDTH];
    const struct tallies on_x = tallies_at(&inquiry->sides[ON_X], tap);
    const struct tallies on_y = tallies_at(&inquiry->sides[ON_Y], tap);
    if (!has_open_rows(on_x) && !has_open_rows(on_y)) return 0;

    const int64_t down = tap / width->taps * height->dilation;
    const int64_t across = tap % width->taps * width->dilation;
    const ptrdiff_t offset = block_tap_offset(problem, tap);
    ptrdiff_t x[MAX_TALLIED_STEPS], y[MAX_TALLIED_STEPS];
    int steps = 0;
    for (int p = 0; p < count; p++) {
        x[steps] = pixels[p].x + offset;
        y[steps] = pixels[p].y;
        steps +=
            axis_contains(height, pixels[p].row + down) && axis_contains(width, pixels[p].column + across);
    }
    const struct guard_kernels *kernels = block->kernels->guard;
    const int64_t added = kernels->tally(&(struct tallied_product){block->x, block->y, x, y, steps, on_x}) +
                          kernels->tally(&(struct tallied_product){block->y, block->x, y, x, steps, on_y});
    return (added + 1) * CYCLES_PER_VECTOR;
}

/* It may take half of what the direct way does. Doubts that arose by chance are soon met, so it is lent some.
 */
static bool tally_all(const struct inquiry *inquiry) {
    const struct gradient_block *block = inquiry->block;
    const int64_t tile_pixels = block->pixels.height * block->pixels.width;
    const int64_t direct = ceil_div(block_results(block), 2 * block->kernels->lanes) * tile_pixels;
    const int64_t at_once = MAX_TALLIED_STEPS / tile_pixels;
    for (int64_t done = 0, cycles = 0, before = -1; done < block->pixels.tiles && cycles > before;
         done += at_once) {
        if (cycles > direct * (done / 2 + block->pixels.tiles / 8 + at_once)) return false;
        struct block_pixel pixels[MAX_TALLIED_STEPS];
        const int count = block_list_pixels(
            block, (struct range){done, min64(done + at_once, block->pixels.tiles)}, pixels);
        before = cycles;
        for (int64_t tap = 0; tap < block_taps(block->problem); tap++)
            cycles += tally_tap(inquiry, pixels, count, tap);
    }
    return true;
}

static void write_sums(const struct inquiry *inquiry, int which, int64_t tap) {
    const struct gradient_block *block = inquiry->block;
    const struct tallies tallies = tallies_at(&inquiry->sides[which], tap);
    const ptrdiff_t row_step = which == ON_Y ? block->sums_step : 1;
    const ptrdiff_t column_step = which == ON_Y ? 1 : block->sums_step;
    float *sums = block->sums + tap * block->problem->in_channels;
    for (int64_t row = 0; row < tallies.row_count; row++)
        for (uint64_t rest = tallies.vectors[row]; rest != 0; rest &= rest - 1) {
            const int64_t first = (int64_t)__builtin_ctzll(rest) << inquiry->lane_bits;
            for (int64_t column = first; column < first + (1 << inquiry->lane_bits); column++)
                if (tallies.lacks[row * tallies.step + column] > 0)
                    sums[row * row_step + column * column_step] = tallies.sums[row * tallies.step + column];
        }
}

bool inquiry_settle(const struct gradient_block *block, void *scratch) {
    struct inquiry inquiry;
    inquiry_open(&inquiry, block, scratch);
    if (!list_doubts(&inquiry) || !tally_all(&inquiry)) return false;
    for (int64_t tap = 0; tap < block_taps(block->problem); tap++)
        for (int which = 0; which < SIDES; which++) write_sums(&inquiry, which, tap);
    return true;
}
