#include "solvers/cpu/engine/readahead.h"

#include "base/arithmetic.h"
#include "solvers/cpu/engine/machine.h"

void readahead_add(struct readahead *ahead, struct channels channels, int64_t offset, int64_t pixels,
                   int64_t step) {
    if (pixels <= 0 || step < 0) return;
    const uintptr_t element = dtype_size(channels.type);
    const bool is_dense =
        pixels == 1 || step <= channels.count + (int64_t)(LINE_FLOATS * sizeof(float) / element);
    const uintptr_t begin = (uintptr_t)channels.first + (uintptr_t)offset * element;
    const uintptr_t length = (uintptr_t)((is_dense ? (pixels - 1) * step : 0) + channels.count) * element;
    struct span *last = ahead->count > 0 ? &ahead->spans[ahead->count - 1] : NULL;
    if (last && is_dense && last->repeats == 0 && last->end == begin) {
        last->end += length;
        last->length += length;
    } else if (ahead->count < MAX_SPANS)
        ahead->spans[ahead->count++] = (struct span){begin, begin + length, length, (uintptr_t)step * element,
                                                     is_dense ? 0 : pixels - 1};
}

/* The offset of the last input that an output reads. */
static int64_t last_input(const struct problem *problem, struct pixel pixel) {
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        pixel.at[a] = clamp64(axis_input(axis, pixel.at[a], axis->taps - 1), 0, axis->in - 1);
    }
    return pixel_offset(&problem->x, pixel);
}

static void add_lines(struct readahead *ahead, const struct problem *problem, struct channels channels,
                      struct range pixels, bool of_x) {
    const int64_t step = of_x ? problem->axes[WIDTH].stride * problem->x.axis[WIDTH] : problem->y.axis[WIDTH];
    struct pixel pixel = problem_out_pixel(problem, pixels.begin);
    for (int64_t left = range_count(pixels); left > 0 && ahead->count < MAX_SPANS;) {
        const int64_t count = min64(problem->axes[WIDTH].out - pixel.at[WIDTH], left);
        readahead_add(ahead, channels, of_x ? last_input(problem, pixel) : pixel_offset(&problem->y, pixel),
                      count, step);
        problem_next_out_pixel(problem, &pixel, count);
        left -= count;
    }
}

void readahead_add_inputs(struct readahead *ahead, const struct problem *problem, struct channels x,
                          struct range pixels) {
    const int64_t step = problem->x.axis[WIDTH];
    if (pixels.begin <= 0 || pixels.begin >= pixels.end || problem->x.channel != 1 || step <= 0) return;
    bool reads_all = true;
    for (int a = 0; a < AXES; a++) reads_all &= problem->axes[a].taps >= problem->axes[a].stride;
    if (!reads_all) {
        add_lines(ahead, problem, x, pixels, true);
        return;
    }
    const int64_t before = last_input(problem, problem_out_pixel(problem, pixels.begin - 1));
    const int64_t last = last_input(problem, problem_out_pixel(problem, pixels.end - 1));
    readahead_add(ahead, x, before + step, (last - before) / step, step);
}

void readahead_add_outputs(struct readahead *ahead, const struct problem *problem, struct channels y,
                           struct range pixels) {
    if (pixels.begin >= pixels.end) return;
    const int64_t step = problem->y.axis[WIDTH];
    const int64_t first = pixel_offset(&problem->y, problem_out_pixel(problem, pixels.begin));
    const int64_t last = pixel_offset(&problem->y, problem_out_pixel(problem, pixels.end - 1));
    if (last - first == (range_count(pixels) - 1) * step)
        readahead_add(ahead, y, first, range_count(pixels), step);
    else
        add_lines(ahead, problem, y, pixels, false);
}

void readahead_pace(struct readahead *ahead, double products, int64_t most_bytes) {
    double bytes = 0;
    for (const struct span *span = ahead->spans; span < ahead->spans + ahead->count; span++)
        bytes += (double)(span->end - span->begin) * (double)(span->repeats + 1);
    if (bytes > (double)most_bytes) ahead->count = 0;
    ahead->bytes_per_product = (float)(READAHEAD_FACTOR * bytes / products);
}
