/* The steps whose arrays all have the extents of the result: maps, layer norms and copies. */
#include "graph/steps/step.h"
#include "solvers/cpu/engine/box.h"

/* ---- Sheets: as much of a strip as has one step from row to row ---- */

struct sheet {
    int64_t rows, columns;
    struct rows of[SLOTS];
};

typedef void (*sheet_visitor)(const struct graph_step *step, const struct cpu_kernels *kernels,
                              const struct sheet *sheet);

/* Some axes of the grids that follow one another in all of them. It has the strides of the innermost. */
struct run_of_axes {
    int axis;
    int64_t count;
};

static bool continues(const struct graph_step *step, struct run_of_axes run, int axis) {
    for (const struct array *array = step->arrays; array < step->arrays + SLOTS; array++)
        if (array->strides[axis] != array->strides[run.axis] * run.count) return false;
    return true;
}

/* The first run is the columns, which are only the channels unless they `may_grow`. */
static int list_runs(const struct graph_step *step, struct range rows, bool may_grow,
                     struct run_of_axes runs[RANK]) {
    const int64_t *extents = step->arrays[SLOT_RESULT].extents.of;
    int count = 0;
    runs[count++] = (struct run_of_axes){INNER, extents[INNER]};
    for (int axis = INNER - 1; axis >= step->axis; axis--) {
        const int64_t extent = axis == step->axis ? range_count(rows) : extents[axis];
        if (extent == 1) continue;
        if ((may_grow || count > 1) && continues(step, runs[count - 1], axis))
            runs[count - 1].count *= extent;
        else
            runs[count++] = (struct run_of_axes){axis, extent};
    }
    if (count == 1) runs[count++] = (struct run_of_axes){step->axis, 1};
    return count;
}

static void walk_sheets(const struct graph_step *step, const struct cpu_kernels *kernels,
                        const struct strip *strip, bool may_grow, sheet_visitor visit) {
    struct run_of_axes runs[RANK];
    const int count = list_runs(step, strip->rows, may_grow, runs);
    int64_t at[RANK] = {0};
    for (int carry = 0; carry < count;) {
        struct sheet sheet = {runs[1].count, .columns = runs[0].count};
        for (int slot = 0; slot < SLOTS; slot++) {
            const struct array *array = &step->arrays[slot];
            if (!array->storage) continue;
            int64_t offset = 0;
            for (int i = 2; i < count; i++) offset += at[i] * array->strides[runs[i].axis];
            sheet.of[slot] =
                (struct rows){writable_element_at(array->type, strip->at[slot], offset), array->type,
                              array->strides[INNER] == 0, array->strides[runs[1].axis]};
        }
        visit(step, kernels, &sheet);
        for (carry = 2; carry < count && ++at[carry] == runs[carry].count; carry++) at[carry] = 0;
    }
}

/* ---- Maps ---- */

static void map_sheet(const struct graph_step *step, const struct cpu_kernels *kernels,
                      const struct sheet *sheet) {
    struct map map = {sheet->rows, sheet->columns, .out = sheet->of[SLOT_RESULT], step->function};
    memcpy(map.terms, sheet->of, sizeof map.terms);
    kernels->graph.map(&map);
}

static void run_map(const struct graph_step *step, const struct cpu_kernels *kernels,
                    const struct strip *strip) {
    walk_sheets(step, kernels, strip, true, map_sheet);
}

const struct step_kind map_step = {"map", .run_strip = run_map};

/* ---- Layer norms, over the channels ---- */

static void normalize_sheet(const struct graph_step *step, const struct cpu_kernels *kernels,
                            const struct sheet *sheet) {
    kernels->graph.normalize_rows(&(struct row_norm){sheet->rows, sheet->columns, sheet->of[TERM_X],
                                                     sheet->of[SLOT_RESULT], sheet->of[TERM_SCALE].values,
                                                     sheet->of[TERM_SHIFT].values, step->epsilon});
}

static void run_layer_norm(const struct graph_step *step, const struct cpu_kernels *kernels,
                           const struct strip *strip) {
    walk_sheets(step, kernels, strip, false, normalize_sheet);
}

const struct step_kind layer_norm_step = {"layer norm", .run_strip = run_layer_norm};

/* ---- Copies, between any two layouts ---- */

static void run_copy(const struct graph_step *step, const struct sweep *sweep, void *scratch) {
    (void)scratch;
    const struct array *from = &step->arrays[TERM_X], *to = &step->arrays[SLOT_RESULT];
    const struct view source = array_view(from), target = array_view(to);
    const struct box box = box_of_views(&source, from->type, &target, to->type);
    box_load(sweep->kernels, &sweep->team, &box, sweep_address(sweep, from), sweep_address(sweep, to));
}

const struct step_kind copy_step = {"copy", .run = run_copy};
