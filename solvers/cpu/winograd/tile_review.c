#include "solvers/cpu/winograd/tile_review.h"

#include <string.h>

/* The windows of a run take each phase of the taps as a dense filter, so most pixels are weighed once. */
static void weigh_row(const struct tiling *tiling, const struct forward_guard *guard, struct pixel first,
                      struct weighed_line *line) {
    const struct problem *problem = forward_guard_problem(guard);
    const struct axis *width = &problem->axes[WIDTH];
    const int64_t phases = tiling->width.tap_step;
    const int64_t most = tiling->width.points > 1 ? MAX_WEIGHED_TAPS : 1;
    const int64_t column = first.at[WIDTH];
    for (int64_t stretch = 0; stretch < width->taps; stretch += most * phases)
        for (int64_t tap = stretch; tap < min64(stretch + phases, width->taps); tap++) {
            first.at[WIDTH] = axis_input(width, column, tap);
            const struct tile_axis pixels =
                tiling_inputs_along(&tiling->width, problem, WIDTH, first.at[WIDTH]);
            line->origin = pixel_offset(&problem->x, first);
            line->step = pixels.step;
            line->begin = pixels.begin;
            line->end = pixels.end;
            line->taps = min64(ceil_div(width->taps - tap, phases), most);
            guard->kernels->weigh_line(line);
        }
}

/* Output i of a tile has its tap t in row i * tap_step + t of those that lie a dilation apart. */
static void weigh_run(const struct tiling *tiling, const struct forward_guard *guard, struct tile_run run,
                      const ptrdiff_t *planes, int plane_count, struct weighed_line line) {
    const struct axis *height = &forward_guard_problem(guard)->axes[HEIGHT];
    const struct tiled_axis *tiled = &tiling->height;
    ptrdiff_t rows[MAX_WINDOW_PLANES * MAX_TILE_OUTPUTS];
    line.rows = rows;
    line.count = run.tiles * tiling->width.outputs;
    for (int64_t r = 0; r < (tiled->outputs - 1) * tiled->tap_step + height->taps; r++) {
        struct pixel first = run.first;
        first.at[HEIGHT] = axis_input(height, run.first.at[HEIGHT], r);
        if (!axis_contains(height, first.at[HEIGHT])) continue;
        line.row_count = 0;
        for (int i = 0; i < tiled->outputs; i++) {
            if (!range_contains((struct range){0, height->taps}, r - i * tiled->tap_step)) continue;
            for (int p = 0; p < plane_count; p++)
                rows[line.row_count++] = planes[p] + i * line.windows.row_step;
        }
        weigh_row(tiling, guard, first, &line);
    }
}

void tiles_weigh(const struct tiling *tiling, const struct forward_guard *guard, const float *x,
                 struct range tiles, struct range depths, struct windows windows) {
    const struct problem *problem = forward_guard_problem(guard);
    const struct axis *depth = &problem->axes[DEPTH];
    const ptrdiff_t plane_step = window_plane_step(tiling, windows);
    const size_t bytes = (size_t)(range_count(depths) * plane_step) * sizeof(float);
    memset(windows.sums, 0, bytes);
    memset(windows.norms, 0, bytes);

    const struct range slices = axis_inputs_read(depth, depths);
    for (int64_t slice = slices.begin; slice < slices.end; slice++) {
        ptrdiff_t planes[MAX_WINDOW_PLANES];
        int plane_count = 0;
        for (int64_t d = depths.begin; d < depths.end; d++)
            for (int64_t tap = 0; tap < depth->taps; tap++)
                if (axis_input(depth, d, tap) == slice)
                    planes[plane_count++] = (d - depths.begin) * plane_step;
        for (struct range rest = tiles; rest.begin < rest.end && plane_count > 0;) {
            const struct tile_run run = tiling_run(tiling, rest, slice);
            const ptrdiff_t first = (rest.begin - tiles.begin) * tiling->width.outputs;
            weigh_run(tiling, guard, run, planes, plane_count,
                      (struct weighed_line){
                          .x = x, .channels = problem->in_channels, .windows = windows_from(windows, first)});
            rest.begin += run.tiles;
        }
    }
    for (int64_t plane = 0; plane < range_count(depths); plane++)
        guard->kernels->finish_windows(windows_from(windows, plane * plane_step), tiling->height.outputs,
                                       range_count(tiles) * tiling->width.outputs, tiling->width.outputs);
}

/* `tile` counts from the first of those judged. */
static void review_tile(const struct tiling *tiling, const struct judged_tiles *judged, int64_t tile,
                        struct review *review) {
    const struct points notes = points_from(judged->notes, tile);
    const struct range own = {judged->tiles.begin + tile, judged->tiles.begin + tile + 1};
    struct out_line lines[MAX_TILE_OUTPUTS];
    (void)tiling_lines(tiling, forward_guard_problem(review->guard), own, judged->depth, lines);
    for (int i = 0; i < tiling->height.outputs; i++)
        for (int j = 0; j < lines[i].count; j++) {
            const int64_t result = (tile * tiling->height.outputs + i) * tiling->width.outputs + j;
            if (judged->doubts[result] == 0) continue;
            struct doubtful_pixel doubtful = {.pixel = lines[i].first,
                                              .number = judged->first_number + result,
                                              .doubts = judged->doubts[result],
                                              .needs = notes.first + (tiling->points - 1) * notes.point_step,
                                              .share = judged->shares[result],
                                              .addends =
                                                  notes.first + (i * lines[i].count + j) * notes.point_step};
            doubtful.pixel.at[WIDTH] += j * tiling->width.output_step;
            review_pixel(review, &doubtful);
        }
}

static bool has_doubts(const uint64_t *doubts, int64_t count) {
    uint64_t any = 0;
    for (int64_t i = 0; i < count; i++) any |= doubts[i];
    return any != 0;
}

void tiles_review(const struct tiling *tiling, struct judged_tiles judged, struct review *review) {
    const int64_t results = tiling_results(tiling);
    if (!has_doubts(judged.doubts, range_count(judged.tiles) * results)) return;
    for (int64_t tile = 0; tile < range_count(judged.tiles); tile++)
        if (has_doubts(judged.doubts + tile * results, results)) review_tile(tiling, &judged, tile, review);
}
