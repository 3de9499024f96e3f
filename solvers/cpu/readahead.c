#include "solvers/cpu/readahead.h"

#include "base/arithmetic.h"

void readahead_add(struct readahead *ahead, const float *tensor, struct range floats) {
    if (floats.begin >= floats.end) return;
    const uintptr_t begin = (uintptr_t)tensor + (uintptr_t)floats.begin * sizeof(float);
    const uintptr_t end = (uintptr_t)tensor + (uintptr_t)floats.end * sizeof(float);
    if (ahead->count > 0 && ahead->spans[ahead->count - 1].end == begin)
        ahead->spans[ahead->count - 1].end = end;
    else if (ahead->count < MAX_SPANS)
        ahead->spans[ahead->count++] = (struct span){begin, end};
}

/* The offset just past the last input that an output reads. */
static int64_t input_end(const struct problem *problem, int64_t output) {
    struct pixel pixel = problem_out_pixel(problem, output);
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        pixel.at[a] = clamp64(axis_input(axis, pixel.at[a], axis->taps - 1), 0, axis->in - 1);
    }
    return pixel_offset(&problem->x, pixel) + problem->groups * problem->in_channels;
}

void readahead_add_pixels(struct readahead *ahead, const struct problem *problem, const float *x,
                          const float *y, struct range pixels) {
    if (pixels.begin <= 0 || pixels.begin >= pixels.end) return;
    bool reads_all = problem->x.channel == 1;
    for (int a = 0; a < AXES; a++) reads_all &= problem->axes[a].taps >= problem->axes[a].stride;
    const int64_t x_channels = problem->groups * problem->in_channels;
    if (reads_all && problem->x.axis[WIDTH] <= x_channels)
        readahead_add(
            ahead, x,
            (struct range){input_end(problem, pixels.begin - 1), input_end(problem, pixels.end - 1)});

    const int64_t y_channels = problem->groups * problem->out_channels;
    const struct range outputs = {pixel_offset(&problem->y, problem_out_pixel(problem, pixels.begin)),
                                  pixel_offset(&problem->y, problem_out_pixel(problem, pixels.end - 1)) +
                                      y_channels};
    if (range_count(outputs) <= 3 * range_count(pixels) * y_channels / 2) readahead_add(ahead, y, outputs);
}

void readahead_pace(struct readahead *ahead, double products, int64_t most_bytes) {
    double bytes = 0;
    for (int i = 0; i < ahead->count; i++) bytes += (double)(ahead->spans[i].end - ahead->spans[i].begin);
    if (bytes > (double)most_bytes) ahead->count = 0;
    ahead->bytes_per_product = (float)(1.25 * bytes / products); /* with some to spare for partial tiles */
}
