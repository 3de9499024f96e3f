#include "solvers/cpu/direct/regions.h"

#include <string.h>

/* Neighbouring outputs of one line that belong to one region. */
struct run {
    ptrdiff_t x, y;
    int region, rows;
};

/* Regions in the making. */
struct sorter {
    const struct problem *problem;
    struct range interior[AXES];
    int64_t spacing;
    struct regions *regions;
    int run_count;
    struct run runs[MAX_BLOCK_ROWS];
};

static void sorter_open(struct sorter *sorter, const struct problem *problem, int64_t spacing,
                        struct regions *regions) {
    sorter->problem = problem;
    for (int a = 0; a < AXES; a++) sorter->interior[a] = axis_interior(&problem->axes[a]);
    sorter->spacing = spacing;
    sorter->regions = regions;
    sorter->run_count = regions->count = 0;
}

static int region_with(struct regions *regions, const struct range taps[AXES]) {
    for (int i = 0; i < regions->count; i++)
        if (memcmp(regions->regions[i].taps, taps, sizeof regions->regions[i].taps) == 0) return i;
    regions->regions[regions->count] = (struct region){.taps = {taps[DEPTH], taps[HEIGHT], taps[WIDTH]}};
    return regions->count++;
}

static void add_line(struct sorter *sorter, struct out_line line) {
    const struct problem *problem = sorter->problem;
    const struct range *interior = sorter->interior;
    for (struct pixel pixel = line.first; line.count > 0;) {
        struct run run = {pixel.image * problem->x.batch, pixel.image * problem->y.batch, 0, 1};
        struct range taps[AXES];
        for (int a = 0; a < AXES; a++) {
            const struct axis *axis = &problem->axes[a];
            const int64_t at = pixel.at[a];
            taps[a] =
                range_contains(interior[a], at) ? (struct range){0, axis->taps} : axis_taps_inside(axis, at);
            run.x += (at * axis->stride + taps[a].begin * axis->dilation - axis->pad) * problem->x.axis[a];
            run.y += at * problem->y.axis[a];
        }
        if (range_count(taps[DEPTH]) == 0 || range_count(taps[HEIGHT]) == 0 || range_count(taps[WIDTH]) == 0)
            memset(taps, 0, sizeof taps);
        if (range_contains(interior[WIDTH], pixel.at[WIDTH]))
            run.rows =
                (int)min64(ceil_div(interior[WIDTH].end - pixel.at[WIDTH], sorter->spacing), line.count);
        run.region = region_with(sorter->regions, taps);
        sorter->regions->regions[run.region].rows += run.rows;
        sorter->runs[sorter->run_count++] = run;
        line.count -= run.rows;
        pixel.at[WIDTH] += run.rows * sorter->spacing;
    }
}

static void place_rows(const struct sorter *sorter) {
    const struct problem *problem = sorter->problem;
    struct regions *regions = sorter->regions;
    int largest = 0;
    for (int i = 0, end = 0; i < regions->count; i++) {
        end += regions->regions[i].rows;
        regions->regions[i].first_row = end; /* moves back to the start as the runs are placed */
        if (regions->regions[i].rows > regions->regions[largest].rows) largest = i;
    }
    const ptrdiff_t x_step = sorter->spacing * problem->axes[WIDTH].stride * problem->x.axis[WIDTH];
    const ptrdiff_t y_step = sorter->spacing * problem->y.axis[WIDTH];
    for (int i = sorter->run_count - 1; i >= 0; i--) {
        const struct run run = sorter->runs[i];
        struct region *region = &regions->regions[run.region];
        const bool reads_x = region->taps[WIDTH].end > 0;
        region->first_row -= run.rows;
        for (int r = 0; r < run.rows; r++) {
            regions->x_rows[region->first_row + r] = reads_x ? run.x + r * x_step : 0;
            regions->y_rows[region->first_row + r] = run.y + r * y_step;
        }
    }
    const struct region first = regions->regions[largest];
    regions->regions[largest] = regions->regions[0];
    regions->regions[0] = first;
}

void regions_find(const struct problem *problem, struct range pixels, struct regions *regions) {
    struct sorter sorter;
    sorter_open(&sorter, problem, 1, regions);
    struct out_line line = {.first = problem_out_pixel(problem, pixels.begin)};
    for (int64_t left = range_count(pixels); left > 0; left -= line.count) {
        line.count = min64(problem->axes[WIDTH].out - line.first.at[WIDTH], left);
        add_line(&sorter, line);
        problem_next_out_pixel(problem, &line.first, line.count);
    }
    place_rows(&sorter);
}

void regions_of_lines(const struct problem *problem, struct out_lines lines, struct regions *regions) {
    struct sorter sorter;
    sorter_open(&sorter, problem, lines.spacing, regions);
    for (int64_t i = 0; i < lines.count; i++) add_line(&sorter, lines.lines[i]);
    place_rows(&sorter);
}

int64_t region_list_taps(const struct gemm_task *task, const struct region *region, struct tap *list) {
    const struct problem *problem = task->problem;
    const struct axis *axes = problem->axes;
    const struct range taps = task->chunk.taps;
    int64_t at[AXES] = {0};
    for (int64_t a = AXES - 1, rest = taps.begin; rest > 0; a--) at[a] = take_digit(&rest, axes[a].taps);
    int64_t count = 0;
    for (int64_t tap = taps.begin; tap < taps.end; tap++) {
        bool inside = true;
        ptrdiff_t x = 0;
        for (int a = 0; a < AXES; a++) {
            inside &= range_contains(region->taps[a], at[a]);
            x += (at[a] - region->taps[a].begin) * axes[a].dilation * problem->x.axis[a];
        }
        if (inside) list[count++] = (struct tap){x, tap * task->plan->chunks.depth + task->chunk.depth.begin};
        for (int a = AXES - 1; a >= 0 && ++at[a] == axes[a].taps; a--) at[a] = 0;
    }
    return count;
}
