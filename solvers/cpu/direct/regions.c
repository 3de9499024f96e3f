#include "solvers/cpu/direct/regions.h"

#include <string.h>

/* Neighbouring outputs of one line that belong to one region. */
struct run {
    ptrdiff_t x, y;
    int region, rows;
};

static int region_with(struct regions *regions, const struct range taps[AXES]) {
    for (int i = 0; i < regions->count; i++)
        if (memcmp(regions->regions[i].taps, taps, sizeof regions->regions[i].taps) == 0) return i;
    regions->regions[regions->count] = (struct region){.taps = {taps[DEPTH], taps[HEIGHT], taps[WIDTH]}};
    return regions->count++;
}

/* Adds to its region the longest run that a line starts with. */
static struct run add_run(const struct problem *problem, const struct range interior[AXES],
                          struct out_line line, int64_t spacing, struct regions *regions) {
    const struct pixel pixel = line.first;
    struct run run = {pixel.image * problem->x.batch, pixel_offset(&problem->y, pixel), 0, 1};
    struct range taps[AXES];
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        const int64_t at = pixel.at[a];
        taps[a] =
            range_contains(interior[a], at) ? (struct range){0, axis->taps} : axis_taps_inside(axis, at);
        run.x += axis_input(axis, at, taps[a].begin) * problem->x.axis[a];
    }
    if (range_count(taps[DEPTH]) == 0 || range_count(taps[HEIGHT]) == 0 || range_count(taps[WIDTH]) == 0)
        memset(taps, 0, sizeof taps);
    if (range_contains(interior[WIDTH], pixel.at[WIDTH]))
        run.rows = (int)min64(ceil_div(interior[WIDTH].end - pixel.at[WIDTH], spacing), line.count);
    run.region = region_with(regions, taps);
    regions->regions[run.region].rows += run.rows;
    return run;
}

static void place_rows(struct gemm_task *task, const struct run *runs, int run_count, int64_t spacing,
                       struct regions *regions) {
    const struct problem *problem = task->problem;
    int largest = 0;
    for (int i = 0, end = 0; i < regions->count; i++) {
        end += regions->regions[i].rows;
        regions->regions[i].first_row = end; /* moves back to the start as the runs are placed */
        if (regions->regions[i].rows > regions->regions[largest].rows) largest = i;
    }
    const ptrdiff_t x_step = spacing * problem->axes[WIDTH].stride * problem->x.axis[WIDTH];
    const ptrdiff_t y_step = spacing * problem->y.axis[WIDTH];
    for (int i = run_count - 1; i >= 0; i--) {
        const struct run run = runs[i];
        struct region *region = &regions->regions[run.region];
        const bool reads_x = region->taps[WIDTH].end > 0;
        region->first_row -= run.rows;
        for (int r = 0; r < run.rows; r++) {
            task->x_rows[region->first_row + r] = reads_x ? run.x + r * x_step : 0;
            task->y_rows[region->first_row + r] = run.y + r * y_step;
        }
    }
    const struct region first = regions->regions[largest];
    regions->regions[largest] = regions->regions[0];
    regions->regions[0] = first;
}

void regions_find(struct gemm_task *task, struct out_lines lines, struct regions *regions) {
    const struct problem *problem = task->problem;
    struct range interior[AXES];
    for (int a = 0; a < AXES; a++) interior[a] = axis_interior(&problem->axes[a]);
    struct run runs[MAX_BLOCK_ROWS];
    int count = 0;
    regions->count = 0;
    for (int64_t i = 0; i < lines.count; i++)
        for (struct out_line rest = lines.lines[i]; rest.count > 0; count++) {
            runs[count] = add_run(problem, interior, rest, lines.spacing, regions);
            rest.count -= runs[count].rows;
            problem_next_out_pixel(problem, &rest.first, runs[count].rows * lines.spacing);
        }
    place_rows(task, runs, count, lines.spacing, regions);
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
