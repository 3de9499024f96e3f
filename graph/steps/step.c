#include "graph/steps/step.h"

#include "base/arithmetic.h"

enum { LEAST_ITEM_BYTES = 64 << 10 };

void *sweep_address(const struct sweep *sweep, const struct array *array) {
    if (!array->storage) return NULL;
    const struct storage *storage = &sweep->storages[array->storage];
    char *base = storage->place == IN_WORKSPACE ? sweep->workspace
                 : storage->place == IN_INPUT   ? (char *)sweep->inputs[storage->index]
                 : storage->place == IN_OUTPUT  ? sweep->outputs[storage->index]
                                                : storage->memory;
    return base + (storage->start + array->offset * (ptrdiff_t)dtype_size(array->type));
}

int grid_row_axis(const struct array *grid) {
    for (int a = 1; a <= AXES; a++)
        if (grid->extents.of[a] > 1) return a;
    return 1;
}

struct range step_rows_in(const struct graph_step *step, int slot, struct range rows) {
    const bool is_like_x = slot != SLOT_RESULT && slot != TERM_ADDEND &&
                           extents_equal(&step->arrays[slot].extents, &step->arrays[TERM_X].extents);
    return step->kind->rows_read && is_like_x ? step->kind->rows_read(step, rows) : rows;
}

struct strip step_strip(const struct graph_step *step, const struct sweep *sweep, int64_t image,
                        struct range rows) {
    struct strip strip = {.rows = rows};
    for (int slot = 0; slot < SLOTS; slot++) {
        const struct array *array = &step->arrays[slot];
        if (!array->storage) continue;
        const int64_t first = step_rows_in(step, slot, rows).begin;
        strip.at[slot] = writable_element_at(array->type, sweep_address(sweep, array),
                                             image * array->strides[0] + first * array->strides[step->axis]);
    }
    return strip;
}

double array_bytes(const struct array *array) {
    const struct array compact = array_compact(array);
    return array->storage ? (double)extents_count(&compact.extents) * (double)dtype_size(array->type) : 0;
}

struct shared_rows {
    const struct graph_step *step;
    const struct sweep *sweep;
    int64_t parts; /* of an image */
};

static void run_item(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct shared_rows *job = data;
    const struct range rows = range_share(step_rows(job->step), job->parts, item % job->parts);
    const struct strip strip = step_strip(job->step, job->sweep, item / job->parts, rows);
    job->step->kind->run_strip(job->step, job->sweep->kernels, &strip);
}

void step_run(const struct graph_step *step, const struct sweep *sweep, void *scratch) {
    if (step->kind->run) {
        step->kind->run(step, sweep, scratch);
        return;
    }
    const int64_t items =
        (int64_t)(array_bytes(&step->arrays[TERM_X]) + array_bytes(&step->arrays[SLOT_RESULT])) /
        LEAST_ITEM_BYTES;
    struct team team = sweep->team;
    if (items < 2) team.threads = 1;
    const int64_t parts = team.threads > 1 ? clamp64(items / step_images(step), 1, step_rows(step)) : 1;
    team_run(&team, step_images(step) * parts, run_item, &(struct shared_rows){step, sweep, parts});
}
