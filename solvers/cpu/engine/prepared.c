#include "solvers/cpu/engine/prepared.h"

#include "base/hash.h"

int64_t prepared_notes(const struct gemm_plan *plan, int64_t group, int64_t chunk, int64_t column) {
    const int64_t columns = round_up(plan->slabs.columns, plan->family->granule);
    return panels_offset(&plan->panels, plan->slabs.groups, 0) +
           ((group * plan->chunks.count + chunk) * columns + column) * LINE_NOTES;
}

static int64_t panel_count(const struct gemm_plan *plan) {
    return ceil_div(plan->slabs.columns, plan->family->tile_columns);
}

void prepared_describe(struct gemm_plan *plan, const struct context *context) {
    struct plan *base = &plan->base;
    const int64_t floats = prepared_notes(plan, plan->slabs.groups, 0, 0);
    base->packed_size = (size_t)floats * sizeof(float);
    base->packed_id =
        hash_integer(hash_integer(hash_text(base->packed_id, "prepared"), plan->chunks.chunk_taps),
                     plan->chunks.chunk_depth) |
        1;
    base->pack_seconds +=
        cpu_seconds(context, (struct cost){.cycles = cpu_preparing_cycles(plan->family, (double)floats),
                                           .items = plan->slabs.groups * panel_count(plan)});
}

struct packing {
    const struct gemm_plan *plan;
    const void *w;
    float *packed;
    bool is_packed; /* and only waits to be prepared */
};

static void prepare_panel(const void *data, int64_t item, int worker) {
    (void)worker;
    const struct packing *job = data;
    const struct gemm_plan *plan = job->plan;
    const int64_t column = take_digit(&item, panel_count(plan)) * plan->family->tile_columns;
    const int64_t width = panels_width_at(&plan->panels, column);
    for (int64_t chunk = 0; chunk < plan->chunks.count; chunk++) {
        const struct range steps = chunk_steps(&plan->chunks, chunk_at(&plan->chunks, chunk));
        float *values = job->packed + panels_offset(&plan->panels, item, column) + steps.begin * width;
        if (!job->is_packed) panels_pack_steps(&plan->panels, job->w, item, column, steps, values);
        plan->family->prepare_columns(
            &(struct column_preparation){values, job->packed + prepared_notes(plan, item, chunk, column),
                                         width, range_count(steps), width, false});
    }
}

/* Each chunk is prepared while it is in the cache, unless a panel's weights lie too far apart to pack alone.
 */
void prepared_pack(const struct plan *base, const void *w, void *packed, const struct team *team) {
    const struct gemm_plan *plan = (const struct gemm_plan *)base;
    const struct packing job = {plan, w, packed, panels_pack_along_outputs(&plan->panels)};
    if (job.is_packed) gemm_pack(base, w, packed, team);
    team_run(team, plan->slabs.groups * panel_count(plan), prepare_panel, &job);
}
