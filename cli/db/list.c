/* convoy db list: a table of the records. */
#include "base/arithmetic.h"
#include "cli/db/scan.h"
#include "find/records/scope.h"
#include "frontend/describe.h"
#include "frontend/table.h"
#include "problem/view.h"

/* A key does not say how much padding there is at the end, so this prefers as much as at the start. */
static int64_t end_padding(const struct axis *axis) {
    const int64_t least = axis_input(axis, axis->out - 1, axis->taps - 1) + 1 - axis->in;
    return axis->pad >= least && axis->pad < least + axis->stride ? axis->pad : max64(least, 0);
}

/* A plain layer that gives the problem, with no more axes than it needs. */
static convoy_problem layer_of(const struct problem *problem) {
    convoy_problem layer = {.pass = (int32_t)problem->pass,
                            .x_dtype = (int32_t)problem->types[TENSOR_X],
                            .w_dtype = (int32_t)problem->types[TENSOR_W],
                            .y_dtype = (int32_t)problem->types[TENSOR_Y],
                            .bias_dtype = (int32_t)problem->bias_type,
                            .batch = problem->batch,
                            .groups = problem->groups,
                            .in_channels = problem->groups * problem->in_channels,
                            .out_channels = problem->groups * problem->out_channels,
                            .x_layout = (int32_t)problem_layout(problem, TENSOR_X),
                            .w_layout = (int32_t)problem_layout(problem, TENSOR_W),
                            .y_layout = (int32_t)problem_layout(problem, TENSOR_Y),
                            .has_scale = problem->has_scale,
                            .has_bias = problem->bias != BIAS_NONE,
                            .has_residual = problem->has_residual,
                            .activation = (int32_t)problem->activation};
    for (int a = 0; a < AXES; a++) {
        const struct axis *axis = &problem->axes[a];
        const bool is_needless = a < WIDTH && axis->in == 1 && axis->out == 1 && axis->taps == 1;
        if (layer.spatial_rank == 0 && is_needless) continue;
        const int i = layer.spatial_rank++;
        layer.in_size[i] = axis->in;
        layer.filter_size[i] = axis->taps;
        layer.stride[i] = axis->stride;
        layer.dilation[i] = axis->dilation;
        layer.pad_begin[i] = axis->pad;
        layer.pad_end[i] = end_padding(axis);
    }
    return layer;
}

/* Where a tensor has both layouts, the key says channels-last. That would show as a mix of layouts. */
static void prefer_channels_first(const struct problem *problem, convoy_problem *layer) {
    struct problem first = *problem;
    for (enum tensor tensor = 0; tensor < TENSORS; tensor++)
        problem_set_layout(&first, tensor, CONVOY_CHANNELS_FIRST);
    if (problem_equals(&first, problem))
        layer->x_layout = layer->w_layout = layer->y_layout = CONVOY_CHANNELS_FIRST;
}

static convoy_status add_row(void *table, const struct record *record) {
    const struct problem *problem = &record->key.problem;
    const struct row *winner = record_winner(record);
    const bool is_stale = record_is_stale(record);
    convoy_problem layer = layer_of(problem);
    prefer_channels_first(problem, &layer);
    table_cell(table, STYLE_PLAIN, "%s", describe_layer(&layer, problem->constant_filter).text);
    table_cell(table, is_stale ? STYLE_WARNING : STYLE_PLAIN, "%s%s",
               name_of(effort_names, (int)record->effort), is_stale ? ", stale" : "");
    table_cell(table, STYLE_PLAIN, "%s", winner->text.solver);
    table_cell(table, STYLE_PLAIN, "%s", winner->text.configuration);
    table_cell(table, STYLE_PLAIN, "%s", phrase_seconds(winner->seconds).text);
    table_cell(table, STYLE_DIM, "%s", describe_device(&record->key).text);
    return CONVOY_OK;
}

convoy_status db_list(struct db_task *task) {
    if (task->options->json) {
        task->file_count = 0;
        return db_export(task);
    }
    static const struct column columns[] = {{"layer", ALIGN_LEFT},  {"search", ALIGN_LEFT},
                                            {"winner", ALIGN_LEFT}, {"configuration", ALIGN_LEFT},
                                            {"run", ALIGN_RIGHT},   {"device", ALIGN_LEFT}};
    struct table table = {columns, .column_count = COUNT_OF(columns)};
    const convoy_status status = db_task_scan(task, NULL, add_row, &table);
    if (table.cell_count > 0) {
        if (table_print(&table) != CONVOY_OK) return CONVOY_OUT_OF_MEMORY;
        terminal_print(stdout, STYLE_PLAIN, "\n");
    }
    if (status == CONVOY_OK)
        terminal_print(stdout, STYLE_PLAIN, "%s in %s.\n", phrase_count(task->records, "record").text,
                       task->path);
    return status;
}
