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

/* Copies some columns of the box for a run of taps along the width. Several must all fall inside x there. */
static void copy_taps(const struct cpu_kernels *kernels, const struct gather *gather,
                      const struct pixel_box *pixels, struct range columns, struct range taps) {
    if (columns.begin >= columns.end) return;
    struct box box = gather->box;
    ptrdiff_t step = gather->pixel_step;
    for (int64_t a = WIDTH, rest = taps.begin; a >= 0; step *= gather->axes[a--].out)
        box.axes[1 + a] = box_window(&gather->axes[a], a == WIDTH ? columns : pixels->along[a],
                                     take_digit(&rest, gather->axes[a].taps), gather->strides->axis[a], step);
    box.axes[1 + AXES] = box_part(pixels->images, pixels->images.end, gather->strides->batch, step);
    if (range_count(taps) > 1)
        box.axes[2 + AXES] = box_part((struct range){0, range_count(taps)}, range_count(taps),
                                      gather->tap_step, gather->tap_step);
    box_load(kernels, NULL, &box, pixels->tensor,
             writable_element_at(box.stage_type, pixels->stage,
                                 (columns.begin - pixels->along[WIDTH].begin) * gather->pixel_step +
                                     (taps.begin - gather->taps.begin) * gather->tap_step));
}

/* Joined taps go together where they all fall inside x, and one by one at the ends of the lines. */
static void copy_box(const struct cpu_kernels *kernels, const struct gather *gather,
                     const struct pixel_box *pixels) {
    const struct axis *width = &gather->axes[WIDTH];
    const struct range all = pixels->along[WIDTH];
    const int64_t joined = gather_joined_taps(gather);
    for (struct range run = {.end = gather->taps.begin}; run.end < gather->taps.end;) {
        run = (struct range){run.end, min64(round_up(run.end + 1, joined), gather->taps.end)};
        struct range inner = all;
        if (range_count(run) > 1) {
            inner.begin = clamp64(axis_outputs_inside(width, run.begin % joined).begin, all.begin, all.end);
            inner.end = clamp64(axis_outputs_inside(width, (run.end - 1) % joined).end, inner.begin, all.end);
        }
        copy_taps(kernels, gather, pixels, inner, run);
        for (struct range tap = {run.begin, run.begin + 1}; tap.begin < run.end; tap.begin = tap.end++) {
            copy_taps(kernels, gather, pixels, (struct range){all.begin, inner.begin}, tap);
            copy_taps(kernels, gather, pixels, (struct range){inner.end, all.end}, tap);
        }
    }
}

void gather_rows(const struct cpu_kernels *kernels, const struct gather *gather, struct range pixels,
                 const void *tensor, void *stage) {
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
        copy_box(kernels, gather, &box);
        next += size;
    }
}
