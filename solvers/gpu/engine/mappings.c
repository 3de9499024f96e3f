#include "solvers/gpu/engine/mappings.h"

#include "base/arithmetic.h"

/* Those of extent 1 are never used, but must be valid too. */
static void settle_strides(struct gpu_mapping *mapping) {
    mapping->strides[0] = 1;
    for (int a = 1; a < mapping->rank; a++)
        if (mapping->extents[a] == 1) mapping->strides[a] = mapping->extents[a - 1] * mapping->strides[a - 1];
}

static bool has_positive_strides(const struct gpu_mapping *mapping) {
    for (int a = 0; a < mapping->rank; a++)
        if (mapping->strides[a] <= 0) return false;
    return true;
}

/* ---- Images ---- */

/* The fewer there are, the further their corners may lie. */
static int spatial_axes(const struct problem *problem) {
    int count = AXES;
    for (const struct axis *axis = problem->axes; count > 1; axis++, count--)
        if (axis->in > 1 || axis->out > 1 || axis->taps > 1 || axis->pad != 0 || axis->stride > 1) break;
    return count;
}

/* From where the earliest phase's window starts, to the last tap of any. */
static int64_t reach_of(const struct problem *problem, const struct walk *walk, int a) {
    const struct walk_axis *axis = &walk->axes[a];
    return ((problem->axes[a].taps - 1) * axis->dilation + axis->remainder) / axis->phases.value;
}

struct gpu_mapping image_mapping(const struct problem *problem, enum tensor tensor, int lines) {
    const struct walk walk = walk_of(problem);
    const struct view view = view_of(problem, tensor);
    struct gpu_mapping mapping = {element_type(problem),
                                  2 + spatial_axes(problem),
                                  {problem->groups * view.extent[CHANNEL_AXIS]},
                                  .lines = lines};
    for (int i = 1; i < mapping.rank; i++) {
        const int a = AXES - i, of_view = i < mapping.rank - 1 ? FIRST_SPATIAL_AXIS + a : BATCH_AXIS;
        mapping.extents[i] = view.extent[of_view];
        mapping.strides[i] = view.stride[of_view];
        if (of_view == BATCH_AXIS || tensor != problem_source(problem)) continue;
        const struct walk_axis *axis = &walk.axes[a];
        mapping.steps[i] = axis->step;
        mapping.lower[i] = axis->origin - (walk.is_backward ? (int)reach_of(problem, &walk, a) : 0);
        mapping.upper[i] = mapping.lower[i] + (axis->rows.value - 1) * axis->step + 1 - axis->source_extent;
    }
    settle_strides(&mapping);
    return mapping;
}

static const char *image_unmappable(const struct problem *problem, enum tensor tensor) {
    const struct walk walk = walk_of(problem);
    const struct gpu_mapping mapping = image_mapping(problem, tensor, 1);
    if (!tensor_has_runs(problem, tensor, CHANNEL_AXIS) || !has_positive_strides(&mapping))
        return "needs its inputs channels-last, in runs of 16 bytes";
    const int limit = gpu_corner_limit(mapping.rank);
    for (int i = 1; i < mapping.rank - 1; i++) {
        if (mapping.steps[i] > MOST_MAP_STEP) return "TMA takes no stride over 8";
        if (min64(mapping.lower[i], mapping.upper[i]) < -limit ||
            max64(mapping.lower[i], mapping.upper[i]) >= limit ||
            reach_of(problem, &walk, AXES - i) >= 2 * limit)
            return "the window or the padding is too wide for TMA";
    }
    return NULL;
}

const char *images_unmappable(const struct problem *problem) {
    if (has_long_strides(problem)) return "a tensor spans over 2^31 elements";
    const char *reason = image_unmappable(problem, problem_source(problem));
    return reason || problem->pass != CONVOY_BACKWARD_FILTER ? reason : image_unmappable(problem, TENSOR_Y);
}

/* ---- The filter ---- */

struct gpu_mapping filter_mapping(const struct problem *problem, int lines) {
    struct gpu_mapping mapping = {
        element_type(problem),
        4,
        {problem->in_channels, problem_taps(problem), problem->out_channels, problem->groups},
        {1, 0, problem->w.out, problem->w.group},
        lines,
        .line_axis = 2};
    for (int a = 0; a < AXES; a++)
        if (problem->axes[a].taps > 1) mapping.strides[1] = problem->w.axis[a];
    settle_strides(&mapping);
    return mapping;
}

bool filter_is_mappable(const struct problem *problem) {
    const struct gpu_mapping mapping = filter_mapping(problem, 1);
    int64_t next = mapping.strides[1];
    for (int a = WIDTH; a >= 0; next *= problem->axes[a--].taps)
        if (problem->axes[a].taps > 1 && problem->w.axis[a] != next) return false;
    return problem->types[TENSOR_W] == mapping.type && tensor_has_runs(problem, TENSOR_W, FILTER_IN_AXIS) &&
           has_positive_strides(&mapping);
}
