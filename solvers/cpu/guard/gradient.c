#include "solvers/cpu/guard/gradient.h"

#include <stdatomic.h>

#include "base/arithmetic.h"

extern const struct solver cpu_gemm_gradient_solver;

convoy_status gradient_guard_plan(struct gradient_guard *guard, struct gemm_plan *gemm,
                                  const struct request *request, double cycles) {
    struct plan *plan = &gemm->base;
    const convoy_status status = guard_add_direct(plan, request, request->problem, &cpu_gemm_gradient_solver);
    if (status != CONVOY_OK) return status;
    const double uneven =
        cycles * (1 + UNEVEN_SHARE) + UNEVEN_RESULT * (double)view_elements(&gemm->sums.view);
    const double direct = cycles * plan->children[0]->run_seconds / plan->run_seconds;
    guard->pays_if_uneven = uneven < direct;
    guard->uneven_cycles = fmin(uneven, direct);
    size_t worker_size = plan->worker_size;
    const int64_t own_items = plan->items;
    int64_t items = own_items;
    for (size_t i = 0; i < COUNT_OF(guard->sparse); i++) {
        struct sparse_gradient *sparse = &guard->sparse[i];
        *sparse =
            sparse_gradient_of(request->context, request->problem, &gemm->sums, i == 0 ? TENSOR_X : TENSOR_Y);
        worker_size = (size_t)max64((int64_t)worker_size, (int64_t)sparse->worker_size);
        items = max64(items, sparse->items);
    }
    cpu_reserve_scratch(plan, request->context, gemm->sums.size, worker_size, items);
    plan->items = own_items;
    plan->scratch_size = (size_t)max64((int64_t)plan->scratch_size, (int64_t)plan->children[0]->scratch_size);
    return CONVOY_OK;
}

/* From a sample of the pixels. */
static double sparse_cycles(const struct sparse_gradient *sparse, const struct operands *operands) {
    const struct problem *problem = &sparse->problem;
    const int64_t channels = problem->groups * problem->out_channels;
    const float *values = sparse->is_mirrored ? operands->x : operands->y;
    int64_t nonzeros = 0;
    for (int i = 0; i < SAMPLED_PIXELS; i++) {
        const float *pixel = values + pixel_offset(&problem->y, sampled_pixel(problem, i));
        for (int64_t c = 0; c < channels; c++) nonzeros += pixel[c] != 0;
    }
    return sparse->cycles + sparse->cycles_if_dense * (double)nonzeros / (double)(SAMPLED_PIXELS * channels);
}

/* Returns whether the partial sums are right. */
static bool run_quickest(const struct gradient_guard *guard, const struct plan *plan,
                         const struct operands *operands) {
    const struct sparse_gradient *quickest = NULL;
    double least = guard->uneven_cycles;
    for (const struct sparse_gradient *each = guard->sparse; each < guard->sparse + COUNT_OF(guard->sparse);
         each++) {
        const double cycles = each->cycles < least ? sparse_cycles(each, operands) : least;
        if (cycles >= least) continue;
        quickest = each;
        least = cycles;
    }
    if (quickest) return sparse_gradient_run(quickest, operands);
    if (guard_holds_whole_numbers(plan, TENSOR_X, operands) &&
        guard_holds_whole_numbers(plan, TENSOR_Y, operands))
        return false;
    atomic_bool has_given_up = false;
    cpu_run(plan, operands, gemm_run_item, &has_given_up);
    return !has_given_up;
}

/* The sums are in place only if there is no residual, so the direct way finds its operands intact. */
void gradient_guard_run(const struct gradient_guard *guard, const struct gemm_plan *gemm,
                        const struct operands *operands) {
    if (run_quickest(guard, &gemm->base, operands))
        partial_sums_finish(&gemm->sums, &gemm->base.problem, operands, gemm->sums.parts);
    else
        plan_run(gemm->base.children[0], operands);
}

/* Each further segment leaves about a tenth of the doubts, and costs about as much as 200 pixels do. */
int64_t gradient_guard_segments(int64_t pixels) { return pixels < 2048 ? 2 : pixels < 8192 ? 3 : 4; }

enum { MAX_SAMPLES = 512 };

/* Some of a block's pixels, no two the same, at which all its taps fall inside x. */
struct sample {
    int count;
    ptrdiff_t x[MAX_SAMPLES], y[MAX_SAMPLES]; /* the offsets of the first tap and of the pixel */
};

static bool window_is_inside(const struct axis *axis, int64_t first) {
    return first >= 0 && first + (axis->taps - 1) * axis->dilation < axis->in;
}

static void take_sample(const struct gradient_block *block, int64_t wanted, struct sample *sample) {
    const struct axis *axes = block->problem->axes;
    const int64_t step = max64(summed_pixel_count(&block->pixels) / (2 * wanted), 1) | 1;
    sample->count = 0;
    for (int64_t tile = 0; tile < block->pixels.tiles && sample->count < wanted; tile += step) {
        struct block_pixel pixels[MAX_TALLIED_STEPS];
        const int count = block_list_pixels(block, (struct range){tile, tile + 1}, pixels);
        for (const struct block_pixel *pixel = pixels; pixel < pixels + count && sample->count < wanted;
             pixel++) {
            sample->x[sample->count] = pixel->x;
            sample->y[sample->count] = pixel->y;
            sample->count +=
                window_is_inside(&axes[HEIGHT], pixel->row) && window_is_inside(&axes[WIDTH], pixel->column);
        }
    }
}

/* In units of their levels, and cut off at 1, the sizes of two factors have a product of at least 1 less what
 * each lacks of it. A need is about a tenth of the root of the pixels, in units of the factors' deviations.
 */
bool gradient_guard_find_levels(const struct gradient_block *block, float *input_levels,
                                float *output_levels) {
    const struct problem *problem = block->problem;
    const struct guard_kernels *kernels = block->kernels->guard;
    const float root = sqrtf((float)summed_pixel_count(&block->pixels));
    struct sample sample;
    take_sample(block, min64(32 + 3 * (int64_t)root, MAX_SAMPLES), &sample);
    const struct sampled_channels y = {block->y, sample.y, sample.count, block->outputs, output_levels};
    struct sampled_channels x = {block->x, sample.x, sample.count, block->inputs, NULL};
    x.levels = input_levels;
    kernels->find_levels(&y);
    kernels->find_levels(&x);
    const float spare = (float)sample.count - kernels->largest_lack(&y);
    float least = spare;
    for (int64_t tap = 0; tap < block_taps(problem) && least > root; tap++) {
        x.values = block->x + block_tap_offset(problem, tap);
        least = fminf(least, spare - kernels->largest_lack(&x));
    }
    const bool is_even = least > root;
    for (int64_t k = 0; k < block->outputs; k++) output_levels[k] = is_even ? output_levels[k] * least : 0;
    return is_even;
}

static int64_t count_doubts(const struct gradient_block *block) {
    int64_t count = 0;
    for (int64_t i = 0; i < block->outputs * block_taps(block->problem) * words_for(block->inputs); i++)
        if (block->doubts[i]) count += __builtin_popcountll(block->doubts[i]);
    return count;
}

bool gradient_guard_has_hope(const struct gradient_block *block) {
    return 2 * count_doubts(block) <= block_results(block);
}

/* A quarter of the direct way's time may go into listing doubts. */
bool gradient_guard_settle(const struct gradient_block *block, void *scratch) {
    const double direct =
        (double)block_results(block) * (double)summed_pixel_count(&block->pixels) / block->kernels->lanes;
    const int64_t doubts = count_doubts(block);
    return doubts == 0 || ((double)doubts * DOUBT_VECTORS <= direct / 4 && inquiry_settle(block, scratch));
}
