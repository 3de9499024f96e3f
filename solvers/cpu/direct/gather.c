#include "solvers/cpu/direct/gather.h"

#include "solvers/cpu/engine/common.h"

/* A run of pixels that is a box: whole lines, whole planes or whole images, or a part of one line. */
struct pixel_box {
    struct range images, along[AXES];
    const void *tensor;
    void *stage; /* at its first pixel and at the gather's first tap */
};

int64_t gather_joined_taps(const struct gather *gather) {
    const struct box_axis *channels = &gather->box.axes[0];
    const struct axis *width = &gather->axes[WIDTH];
    const bool is_contiguous = channels->tensor_step == 1 && channels->stage_step == 1 &&
                               gather->tap_step == channels->count &&
                               width->dilation * gather->strides->axis[WIDTH] == channels->count;
    return is_contiguous ? width->taps : 1;
}

/* Copies a run of taps along the width. Padding cuts across taps and columns, so a box can have several of
 * each only where they all fall inside x. At the ends of the lines, each column goes alone. */
static void copy_taps(const struct cpu_kernels *kernels, const struct gather *gather,
                      const struct pixel_box *pixels, struct range taps) {
    enum { IMAGES = 1 + AXES, TAPS };
    const struct axis *width = &gather->axes[WIDTH];
    const ptrdiff_t x_step = gather->strides->axis[WIDTH];
    struct box box = gather->box;
    ptrdiff_t step = gather->pixel_step * width->out;
    int64_t rest = taps.begin;
    const int64_t tap = take_digit(&rest, width->taps);
    for (int a = HEIGHT; a >= 0; step *= gather->axes[a--].out)
        box.axes[1 + a] = box_window(&gather->axes[a], pixels->along[a],
                                     take_digit(&rest, gather->axes[a].taps), gather->strides->axis[a], step);
    box.axes[IMAGES] = box_part(pixels->images, pixels->images.end, gather->strides->batch, step);

    const struct range all = pixels->along[WIDTH];
    const int64_t count = range_count(taps);
    const struct range inner =
        count == 1 ? all
                   : (struct range){axis_outputs_inside(width, tap).begin,
                                    min64(axis_outputs_inside(width, tap + count - 1).end, all.end)};
    for (struct range columns = {.end = all.begin}; columns.end < all.end;) {
        const bool is_inner = range_contains(inner, columns.end);
        columns = (struct range){columns.end, is_inner ? inner.end : columns.end + 1};
        const int64_t first = axis_input(width, columns.begin, tap);
        box.axes[TAPS] =
            (struct box_axis){count,  is_inner ? 0 : first, width->dilation, is_inner ? INT64_MAX : width->in,
                              x_step, gather->tap_step};
        box.axes[1 + WIDTH] =
            is_inner ? box_window(width, columns, tap, x_step, gather->pixel_step) : (struct box_axis){0};
        const int64_t to = (columns.begin - all.begin) * gather->pixel_step +
                           (taps.begin - gather->taps.begin) * gather->tap_step;
        box_load(kernels, NULL, &box, pixels->tensor, writable_element_at(box.stage_type, pixels->stage, to));
    }
}

void gather_rows(const struct cpu_kernels *kernels, const struct gather *gather, struct range pixels,
                 const void *tensor, void *stage) {
    const int64_t joined = gather_joined_taps(gather);
    for (int64_t next = pixels.begin; next < pixels.end;) {
        struct pixel_box box = {.tensor = tensor,
                                .stage = writable_element_at(gather->box.stage_type, stage,
                                                             (next - pixels.begin) * gather->pixel_step)};
        int64_t rest = next, size = 1;
        bool is_whole = true; /* along the inner axes */
        for (int a = WIDTH; a >= -1; a--) {
            const int64_t extent = a < 0 ? INT64_MAX : gather->axes[a].out;
            const int64_t at = take_digit(&rest, extent);
            const int64_t count = is_whole ? min64((pixels.end - next) / size, extent - at) : 1;
            *(a < 0 ? &box.images : &box.along[a]) = (struct range){at, at + count};
            is_whole &= count == extent;
            size *= count;
        }
        for (struct range run = {.end = gather->taps.begin}; run.end < gather->taps.end;) {
            run = (struct range){run.end, min64(round_up(run.end + 1, joined), gather->taps.end)};
            copy_taps(kernels, gather, &box, run);
        }
        next += size;
    }
}
