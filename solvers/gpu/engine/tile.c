#include "solvers/gpu/engine/tile.h"

#include <math.h>

#include "base/arithmetic.h"
#include "solvers/gpu/engine/tensors.h"

KERNEL_SOURCE(gemm);

/* clang-format off */
const struct configuration matrix_tiles[] = {
    {"64x64",         false, {64,  64,  2, 2, 64,  1}},
    {"128x128",       false, {128, 128, 2, 2, 64,  1}},
    {"128x128-deep",  false, {128, 128, 2, 2, 128, 1}},
    {"128x256-deep",  false, {128, 256, 2, 4, 128, 1}},
    {"256x128",       false, {256, 128, 4, 2, 64,  1}},
    {"256x64",        false, {256, 64,  4, 1, 64,  1}},
    {"128x64",        false, {128, 64,  2, 2, 64,  1}},
    {"128x32",        false, {128, 32,  4, 1, 64,  1}},
    {"128x16",        false, {128, 16,  4, 1, 64,  1}},
    {"64x64-finer",   true,  {64,  64,  2, 2, 64,  2}},
    {"128x128-finer", true,  {128, 128, 2, 2, 64,  2}},
    {NULL, false, {0}},
};

const struct configuration plain_tiles[] = {
    {"64x64",       false, {64,  64,  1, 1, 64, 1}},
    {"128x128",     false, {128, 128, 1, 1, 64, 1}},
    {"128x64",      false, {128, 64,  1, 1, 64, 1}},
    {"128x32",      false, {128, 32,  1, 1, 64, 1}},
    {"128x16",      false, {128, 16,  1, 1, 64, 1}},
    {"64x64-finer", true,  {64,  64,  1, 1, 64, 2}},
    {NULL, false, {0}},
};
/* clang-format on */

enum {
    SHALLOW_BYTES = 64,
    LARGEST_GATHERED_AREA = 128 * 32,
    RESERVED_SHARED_BYTES = 1024, /* that CUDA keeps for each block */
    REGISTERS_OF_A_UNIT = 65536
};

bool has_mma(const struct context *context) {
    return context->device.backend == BACKEND_CUDA && context->gpu.capability >= 80;
}

bool has_matrix_units(const struct context *context, enum convoy_dtype element) {
    if (element == CONVOY_F64 || gpu_peaks_of(&context->gpu).matrix == 0) return false;
    return element != CONVOY_F32 || has_mma(context) || context->gpu.capability == 0x942;
}

/* A term can cost a sum 2^-24 of its size, and so 1,024 cost 6.1e-5. NVIDIA's matrix units cut off where
 * others round, so that their errors also add up on ordinary data of one sign; from sm_90 on they keep a bit
 * more. */
int longest_stretch(const struct context *context, enum convoy_dtype element) {
    const bool is_coarse = context->device.backend == BACKEND_CUDA && context->gpu.capability < 90;
    return is_coarse && dtype_size(element) <= 4 ? 512 : 1024;
}

int64_t shared_room(const struct context *context, int resident) {
    return context->gpu.unit_shared_bytes / resident - (has_mma(context) ? RESERVED_SHARED_BYTES : 0);
}

static int sum_bytes(const struct tile *tile) { return tile->job.element == CONVOY_F64 ? 8 : 4; }

/* That a thread needs, with or without the totals that its sums are folded into. */
static int registers_of(const struct tile *tile, bool has_totals) {
    const int words = tile->rows * tile->columns / tile->threads * sum_bytes(tile) / 4 * (has_totals ? 2 : 1);
    return words > 64 || tile->job.gathers_columns ? 255 : words > 32 ? 168 : 128;
}

/* The sums leave through the memory of the stages, in as few rounds as cost no resident block. */
static void share_out_memory(const struct context *context, struct tile *tile) {
    const int64_t room =
        shared_room(context, has_mma(context) ? tile->resident : (int)max64(tile->resident, 2));
    const int64_t stage = (int64_t)(tile->rows + tile->columns) * tile->depth_bytes;
    tile->stages = has_mma(context) && !tile->job.gathers_rows ? (int)clamp64(room / stage, 3, 4) : 2;
    const int64_t stages = tile->stages * stage;
    const int64_t table = tile->rows * (int64_t)sizeof(index64);
    const int64_t row = (int64_t)tile->columns * sum_bytes(tile);
    tile->round_rows = tile->rows;
    while (tile->round_rows * row + table > max64(room, stages)) tile->round_rows /= 2;
    tile->shared_bytes = (size_t)max64(stages, tile->round_rows * row + table);
    tile->fitting =
        (int)clamp64(context->gpu.unit_shared_bytes / (int64_t)tile->shared_bytes, 1, tile->resident);
}

const char *tile_build(const struct context *context, const struct configuration *configuration,
                       struct tile_job job, struct tile *tile) {
    const int *parameters = configuration->parameters;
    const bool is_filter = job.pass == CONVOY_BACKWARD_FILTER;
    const int area = parameters[LENGTH] * parameters[BREADTH];
    if (job.gathers_columns && area > LARGEST_GATHERED_AREA)
        return "the tile is too large for inputs that come an element at a time";
    if ((job.element == CONVOY_F64 || job.has_long_strides) && area > 128 * 64)
        return "the tile is too large for sums or offsets of 64 bits";
    if (parameters[STEP_BYTES] > SHALLOW_BYTES && !has_mma(context))
        return "deep steps need asynchronous copies";
    const int narrowest = job.uses_matrix && job.element == CONVOY_F32 ? 32 : 16;
    if (parameters[BREADTH] < narrowest) return "the tile is too narrow for TF32";
    if (parameters[BREADTH] > max64(narrowest, 2 * job.channels - 1))
        return "half the tile would hold the channels";

    /* On mma.sync, TF32 that is transposed by hand leaves no room for 128 sums, so there are twice the warps.
     */
    const int warps = parameters[WARPS_ALONG] * parameters[WARPS_ACROSS];
    const bool doubles_warps = job.uses_matrix && has_mma(context) && job.element == CONVOY_F32 &&
                               job.pass != CONVOY_FORWARD && area >= 64 * 64 * warps;
    if (doubles_warps && area > 128 * 128) return "the tile is too large for TF32 in this pass";
    const int along = parameters[WARPS_ALONG] * (doubles_warps ? 2 : 1);
    *tile = (struct tile){.job = job,
                          .rows = parameters[is_filter ? BREADTH : LENGTH],
                          .columns = parameters[is_filter ? LENGTH : BREADTH],
                          .depth_bytes = parameters[STEP_BYTES],
                          .teams_down = is_filter ? parameters[WARPS_ACROSS] : along,
                          .teams_across = is_filter ? along : parameters[WARPS_ACROSS]};
    tile->threads =
        job.uses_matrix ? tile->teams_down * tile->teams_across * context->gpu.warp_size : BLOCK_THREADS;
    /* A short sum is never folded. So unless the totals cost a resident block, one build serves all lengths.
     */
    const int registers = registers_of(tile, job.has_long_sums);
    if (registers < registers_of(tile, true)) tile->job.stretch_terms = 0;
    tile->resident = (int)max64(REGISTERS_OF_A_UNIT / registers / tile->threads, 1);
    share_out_memory(context, tile);
    if (tile->depth_bytes > SHALLOW_BYTES &&
        (int64_t)tile->shared_bytes > shared_room(context, tile->resident))
        return "deep steps would cost a resident block";
    return (int64_t)tile->shared_bytes > context->gpu.max_block_shared_bytes
               ? "the tile needs more shared memory than the device has"
               : NULL;
}

const char *tile_build_unaligned(const struct context *context, struct tile_job job, struct tile *tile) {
    const struct configuration *first = tiles_for(job.uses_matrix);
    job.gathers_rows = job.gathers_columns = true;
    job.channels = first->parameters[BREADTH];
    return tile_build(context, first, job, tile);
}

static bool is_moderate(const struct configuration *configuration) {
    const int *parameters = configuration->parameters;
    return parameters[STEP_BYTES] == SHALLOW_BYTES && parameters[LENGTH] * parameters[BREADTH] <= 128 * 128;
}

/* Whether one tile covers more of a job's channels than another, or as many and more pixels. Among broad
 * tiles, each breadth has its use: 192 channels fill three tiles of 64, but only one and a half of 128. */
static bool outdoes(const int *other, const int *own) {
    if (other[BREADTH] == own[BREADTH]) return other[LENGTH] > own[LENGTH];
    return other[BREADTH] > own[BREADTH] && own[BREADTH] < BROAD_TILE;
}

bool tile_is_general(const struct context *context, const struct configuration *configuration,
                     struct tile_job job) {
    struct tile tile;
    for (const struct configuration *other = tiles_for(job.uses_matrix); other->name; other++)
        if (is_moderate(other) && outdoes(other->parameters, configuration->parameters) &&
            !tile_build(context, other, job, &tile))
            return false;
    return is_moderate(configuration);
}

/* A narrow tile has few channels, so a window's other taps soon read the same pixels again. */
struct kernel *tile_kernel(struct kernels *kernels, const struct tile *tile) {
    const struct tile_job *job = &tile->job;
    return kernels_add(kernels, &gemm_source,
                       "-DPASS=%d -DELEMENT=%d -DUSES_MATRIX=%d -DROWS=%d -DCOLUMNS=%d -DDEPTH_BYTES=%d "
                       "-DSTAGES=%d -DTHREADS=%d -DTEAMS_ACROSS=%d -DRESIDENT=%d -DROUND_ROWS=%d "
                       "-DGATHERS_ROWS=%d -DGATHERS_COLUMNS=%d -DHAS_LONG_STRIDES=%d -DREREADS_SOURCE=%d "
                       "-DSTRETCH_TERMS=%d",
                       job->pass, job->element, job->uses_matrix, tile->rows, tile->columns,
                       tile->depth_bytes, tile->stages, tile->threads, tile->teams_across, tile->resident,
                       tile->round_rows, job->gathers_rows, job->gathers_columns, job->has_long_strides,
                       min64(tile->rows, tile->columns) <= 32, job->stretch_terms);
}

/* Of the whole device. The less of a tile a team has, the more time goes into loading its fragments. */
static double product_rate(const struct gpu *gpu, struct gpu_peaks peaks, const struct tile *tile) {
    const double rows = (double)tile->rows / tile->teams_down;
    const double columns = (double)tile->columns / tile->teams_across;
    const double reuse = rows * columns / (rows + columns);
    const enum convoy_dtype element = tile->job.element;
    const bool widens = element == CONVOY_F16 && gpu->capability == 0x90a; /* see kernels/gpu/matrix.h */
    double slowdown = widens ? GPU_WIDENED_SLOWDOWN : element == CONVOY_F32 ? GPU_TF32_SLOWDOWN : 1;
    if (tile->job.pass == CONVOY_BACKWARD_FILTER) slowdown *= GPU_GRADIENT_SLOWDOWN;
    if (tile->job.uses_matrix) return peaks.matrix / slowdown * reuse / (reuse + GEMM_MATRIX_HALF_RATE_REUSE);
    return fmin(peaks.f32 * reuse / (reuse + GEMM_PLAIN_HALF_RATE_REUSE),
                element == CONVOY_F64 ? peaks.f64 : INFINITY);
}

struct launch_cost tile_cost(const struct gpu *gpu, const struct tile *tile, int64_t blocks, double terms) {
    const struct gpu_peaks peaks = gpu_peaks_of(gpu);
    const double step_terms = (double)tile->depth_bytes / (double)dtype_size(tile->job.element);
    const double steps = ceil(terms / step_terms);
    const double area = tile->rows * tile->columns;
    const double gathered = tile->job.gathers_rows * tile->rows + tile->job.gathers_columns * tile->columns;
    const double instructions =
        tile->threads * GEMM_STEP_INSTRUCTIONS + gathered * step_terms * GEMM_GATHER_INSTRUCTIONS;
    const double working =
        area * step_terms / product_rate(gpu, peaks, tile) + instructions / peaks.f32 * GEMM_EXPOSED_SHARE;
    const double feeding =
        (tile->rows + tile->columns) * tile->depth_bytes / (GPU_CACHE_SPEEDUP * peaks.bytes);
    const double block_seconds = steps * fmax(working, feeding) + area * RESULT_INSTRUCTIONS / peaks.f32;
    return (struct launch_cost){.unit_seconds = (double)round_up(blocks, gpu->compute_units) * block_seconds,
                                .trips = launch_waves(gpu, blocks, tile->fitting) *
                                         (GEMM_BLOCK_TRIPS + steps / tile->stages)};
}
