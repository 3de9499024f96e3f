#include "solvers/cpu/direct/patches.h"

#include <string.h>

#include "base/arithmetic.h"

/* A patch is one running sum, so a longer one would cost accuracy. */
enum { MAX_CHANNELS = 8, MAX_STRIDE = 64 };

const char *patches_unsuited(const struct problem *problem) {
    if (problem->groups != 1) return "needs a single group";
    if (problem->in_channels > MAX_CHANNELS) return "needs at most 8 input channels";
    if (problem->axes[WIDTH].dilation != 1) return "needs no dilation along the width";
    if (problem->axes[WIDTH].stride > MAX_STRIDE) return "the stride along the width is too long";
    if (patch_length(problem) > MAX_PATCH_LENGTH) return "the filter is too large";
    return NULL;
}

static int64_t column_floats(const struct problem *problem) {
    return problem->axes[DEPTH].taps * problem->axes[HEIGHT].taps * problem->in_channels;
}

int64_t patch_length(const struct problem *problem) {
    return problem->axes[WIDTH].taps * column_floats(problem);
}

int64_t patch_step(const struct problem *problem) {
    return problem->axes[WIDTH].stride * column_floats(problem);
}

int64_t patches_capacity(const struct problem *problem, int64_t pixels) {
    const int64_t lines = min64(pixels, pixels / problem->axes[WIDTH].out + 2);
    return pixels * patch_step(problem) + lines * patch_length(problem);
}

double patch_cycles(const struct problem *problem) {
    const int64_t pieces = patch_step(problem) / (problem->x.channel == 1 ? problem->in_channels : 1);
    return 1.5 * (double)pieces;
}

struct problem patches_filter_order(const struct problem *problem) {
    struct problem ordered = *problem;
    for (int a = 0; a < AXES; a++) {
        ordered.axes[(a + 1) % AXES] = problem->axes[a];
        ordered.w.axis[(a + 1) % AXES] = problem->w.axis[a];
    }
    return ordered;
}

int64_t patches_copy_line(const struct cpu_kernels *kernels, const struct problem *problem, const float *x,
                          struct pixel pixel, int64_t count, float *stage) {
    const struct axis *axes = problem->axes;
    const int64_t step = column_floats(problem);
    const int64_t first = axis_input(&axes[WIDTH], pixel.at[WIDTH], 0);
    const int64_t columns = (count - 1) * axes[WIDTH].stride + axes[WIDTH].taps;
    const int64_t begin = clamp64(-first, 0, columns);
    const int64_t end = clamp64(axes[WIDTH].in - first, begin, columns);
    const struct range slices = axis_taps_inside(&axes[DEPTH], pixel.at[DEPTH]);
    const struct range rows = axis_taps_inside(&axes[HEIGHT], pixel.at[HEIGHT]);

    const bool all_lines = range_count(slices) == axes[DEPTH].taps && range_count(rows) == axes[HEIGHT].taps;
    memset(stage, 0, (size_t)((all_lines ? begin : end) * step) * sizeof *stage);
    memset(stage + end * step, 0, (size_t)((columns - end) * step) * sizeof *stage);
    for (int64_t i = slices.begin; i < slices.end && begin < end; i++)
        for (int64_t j = rows.begin; j < rows.end; j++) {
            const int64_t offset = pixel.image * problem->x.batch +
                                   axis_input(&axes[DEPTH], pixel.at[DEPTH], i) * problem->x.axis[DEPTH] +
                                   axis_input(&axes[HEIGHT], pixel.at[HEIGHT], j) * problem->x.axis[HEIGHT] +
                                   (first + begin) * problem->x.axis[WIDTH];
            kernels->copy(&(struct copy){.from = x + offset,
                                         .to = stage + begin * step +
                                               (i * axes[HEIGHT].taps + j) * problem->in_channels,
                                         .rows = end - begin,
                                         .columns = problem->in_channels,
                                         .from_steps = {problem->x.axis[WIDTH], problem->x.channel},
                                         .to_steps = {step, 1}});
        }
    return columns * step;
}

void patches_copy(const struct cpu_kernels *kernels, const struct problem *problem, const float *x,
                  struct range pixels, float *stage, ptrdiff_t *patch_rows, ptrdiff_t *y_rows) {
    const int64_t step = patch_step(problem);
    const int64_t y_step = problem->y.axis[WIDTH];
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    int64_t used = 0;
    for (int64_t row = 0; row < range_count(pixels);) {
        const int64_t count = min64(problem->axes[WIDTH].out - pixel.at[WIDTH], range_count(pixels) - row);
        const int64_t y = pixel_offset(&problem->y, pixel);
        for (int64_t i = 0; i < count; i++) {
            patch_rows[row + i] = used + i * step;
            y_rows[row + i] = y + i * y_step;
        }
        used += patches_copy_line(kernels, problem, x, pixel, count, stage + used);
        row += count;
        problem_next_out_pixel(problem, &pixel, count);
    }
}
