#include "graph/steps/strips.h"

#include "base/memory.h"
#include "solvers/cpu/engine/common.h"

enum { MOST_STRIPS = 1 << 16 }; /* of an image, since planning goes through them all */

/* ---- Going down a band ---- */

struct cursor {
    struct range left;                         /* of the band */
    struct range held[LONGEST_STRIP_CHAIN];    /* the rows of each result that this strip reads */
    struct range earlier[LONGEST_STRIP_CHAIN]; /* and that the strip before did */
    struct range fresh[LONGEST_STRIP_CHAIN];   /* those that it computes */
};

static struct cursor open_band(const struct strips *strips, int64_t band) {
    const int64_t rows = step_rows(&strips->steps[strips->count - 1]);
    const struct range granules = range_share(ceil_div(rows, strips->granule), strips->bands, band);
    return (struct cursor){
        .left = {granules.begin * strips->granule, min64(granules.end * strips->granule, rows)}};
}

static bool reads_result(const struct graph_step *step, int slot, const struct graph_step *before) {
    return step->arrays[slot].storage && array_equal(&step->arrays[slot], &before->arrays[SLOT_RESULT]);
}

static int linked_slot(const struct graph_step *step) {
    int slot = 0;
    while (!reads_result(step, slot, step - 1)) slot++;
    return slot;
}

static bool next_strip(const struct strips *strips, struct cursor *cursor) {
    if (range_count(cursor->left) == 0) return false;
    struct range wanted = {cursor->left.begin, min64(cursor->left.begin + strips->height, cursor->left.end)};
    cursor->left.begin = wanted.end;
    for (int i = strips->count - 1; i >= 0; i--) {
        cursor->earlier[i] = cursor->held[i];
        if (range_count(wanted) > 0) cursor->held[i] = wanted;
        const struct range fresh = {max64(cursor->held[i].begin, cursor->earlier[i].end),
                                    cursor->held[i].end};
        wanted = cursor->fresh[i] = fresh;
        if (i > 0 && range_count(fresh) > 0)
            wanted = step_rows_in(&strips->steps[i], linked_slot(&strips->steps[i]), fresh);
    }
    return true;
}

static struct axis strip_axis(const struct graph_step *step, struct range rows) {
    struct axis axis = step->convolution->query.problem.axes[convolution_row_axis(step)];
    const struct range inputs = axis_inputs_read(&axis, rows);
    axis.pad = inputs.begin - axis_input(&axis, rows.begin, 0);
    axis.in = range_count(inputs);
    axis.out = range_count(rows);
    return axis;
}

/* The place of a strip's plan, or else the first free one. */
static int plan_index(const struct graph_step *step, const struct strip_link *link, struct axis axis) {
    int i = 0;
    for (; i < MOST_STRIP_PLANS && link->plans[i]; i++) {
        const struct axis *own = &link->plans[i]->problem.axes[convolution_row_axis(step)];
        if (own->in == axis.in && own->out == axis.out && own->pad == axis.pad) break;
    }
    return i;
}

static size_t row_bytes(const struct graph_step *step) {
    const struct array *result = &step->arrays[SLOT_RESULT];
    return (size_t)(extents_count(&result->extents) / step_images(step) / step_rows(step)) *
           dtype_size(result->type);
}

/* ---- Running ---- */

struct job {
    const struct strips *strips;
    const struct sweep *sweep;
    char *scratch;
};

static void run_convolution(const struct job *job, int i, const struct strip *strip, char *scratch) {
    const struct graph_step *step = &job->strips->steps[i];
    const struct strip_link *link = &job->strips->links[i];
    const struct plan *plan = link->plans[plan_index(step, link, strip_axis(step, strip->rows))];
    struct operands operands = convolution_operands(step, strip);
    if (!step->convolution->packing && plan->problem.constant_filter)
        operands.w = job->scratch + link->filter;
    operands.workspace = scratch;
    operands.team.threads = 1;
    plan_run(plan, &operands);
}

static void run_link(const struct job *job, int i, int64_t image, const struct cursor *cursor,
                     char *scratch) {
    const struct graph_step *step = &job->strips->steps[i];
    const struct strip_link *link = &job->strips->links[i];
    const struct range held = cursor->held[i], earlier = cursor->earlier[i], fresh = cursor->fresh[i];
    char *buffer = scratch + link->buffer;
    const size_t row = row_bytes(step), old_rows = (size_t)(fresh.begin - held.begin);
    if (!link->is_kept && old_rows > 0 && held.begin > earlier.begin)
        memmove(buffer, buffer + (size_t)(held.begin - earlier.begin) * row, old_rows * row);
    if (range_count(fresh) == 0) return;

    struct strip strip = step_strip(step, job->sweep, image, fresh);
    if (!link->is_kept) strip.at[SLOT_RESULT] = buffer + old_rows * row;
    for (int slot = 0; i > 0 && !link[-1].is_kept && slot < SLOT_RESULT; slot++)
        if (reads_result(step, slot, step - 1)) strip.at[slot] = scratch + link[-1].buffer;
    if (step_convolution(step))
        run_convolution(job, i, &strip, scratch);
    else
        step->kind->run_strip(step, job->sweep->kernels, &strip);
}

static void run_band(const void *data, int64_t item, int worker) {
    const struct job *job = data;
    const struct strips *strips = job->strips;
    char *scratch = job->scratch + strips->shared_size + (size_t)worker * strips->worker_size;
    for (struct cursor cursor = open_band(strips, item % strips->bands); next_strip(strips, &cursor);)
        for (int i = 0; i < strips->count; i++) run_link(job, i, item / strips->bands, &cursor, scratch);
}

static bool packs_first(const struct graph_step *step) {
    const struct convolution *convolution = step_convolution(step);
    return convolution && !convolution->packing && convolution->choice->plan->packed_size > 0;
}

void strips_run(const struct strips *strips, const struct sweep *sweep, void *scratch) {
    for (int i = 0; i < strips->count; i++) {
        const struct graph_step *step = &strips->steps[i];
        if (!packs_first(step)) continue;
        const struct plan *plan = step->convolution->choice->plan;
        plan->functions->pack(plan, sweep_address(sweep, &step->arrays[SLOT_FILTER]),
                              (char *)scratch + strips->links[i].filter, &sweep->team);
    }
    struct team team = sweep->team;
    team.threads = (int)min64(team.threads, strips->workers);
    team_run(&team, step_images(strips->steps) * strips->bands, run_band,
             &(struct job){strips, sweep, scratch});
}

/* ---- Which steps can ---- */

bool strips_take(const struct graph_step *step) {
    const struct convolution *convolution = step_convolution(step);
    if (!convolution) return step->kind->run_strip != NULL;
    const unsigned unsuited = TRAIT_BUILT_PER_SHAPE | TRAIT_NONDETERMINISTIC | TRAIT_LAST_RESORT;
    return !convolution->layer.transposed && step->axis <= convolution->layer.spatial_rank &&
           !(recipe_traits(&convolution->choice->recipe) & unsuited);
}

bool strips_link(const struct graph_step *before, const struct graph_step *step) {
    const struct array *result = &before->arrays[SLOT_RESULT];
    bool is_read = false;
    for (int slot = 0; slot < SLOT_RESULT; slot++) {
        if (step->arrays[slot].storage != result->storage) continue;
        const bool is_windowed_too = step_convolution(step) && slot != TERM_X && is_read;
        if (!reads_result(step, slot, before) || is_windowed_too) return false;
        is_read = true;
    }
    const struct array dense = array_dense(result->type, &result->extents, order_plain());
    return is_read && step->axis == before->axis && step_images(step) == step_images(before) &&
           array_is_like(result, &dense);
}

bool strips_tile(const struct graph_step *step) {
    if (step->kind == &resample_step) return false;
    if (!step_convolution(step)) return true;
    const struct axis *axis = &step->convolution->query.problem.axes[convolution_row_axis(step)];
    return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
}

/* ---- Planning ---- */

static double step_bytes(const struct graph_step *step) {
    double bytes = 0;
    for (int slot = 0; slot < SLOTS; slot++) bytes += array_bytes(&step->arrays[slot]);
    return bytes;
}

static double step_cycles(const struct context *context, const struct graph_step *step) {
    return MAPPED_VECTOR * step_bytes(step) / (double)(sizeof(float) * (size_t)context->cpu.kernels->lanes);
}

double step_seconds(const struct context *context, const struct graph_step *step) {
    if (step_convolution(step)) return plan_seconds(step->convolution->choice->plan);
    return cpu_seconds(context, (struct cost){step_cycles(context, step), step_bytes(step),
                                              step_images(step) * step_rows(step)});
}

/* Leaves a null plan if the solver cannot take the strip with the filter that it has. */
static convoy_status plan_strip(const struct context *context, const struct graph_step *step,
                                struct axis axis, struct plan **plan) {
    const struct convolution *convolution = step->convolution;
    const struct plan *whole = convolution->choice->plan;
    struct context worker = *context;
    worker.is_one_worker = true;
    worker.threads = 1;
    struct problem problem = whole->problem;
    problem.batch = 1;
    problem.axes[convolution_row_axis(step)] = axis;
    problem.constant_filter = whole->packed_size > 0;
    problem_normalize(&problem);
    const char *reason = NULL;
    convoy_status status = recipe_plan(&convolution->choice->recipe, &worker, &problem,
                                       convolution->query.workspace_limit, plan, &reason);
    if (status == CONVOY_OK)
        status = (*plan)->packed_id == whole->packed_id ? plan_load(*plan, &worker) : CONVOY_UNSUPPORTED;
    if (status == CONVOY_OK) return status;
    plan_destroy(*plan);
    *plan = NULL;
    return status;
}

/* Makes room and plans for one link of a strip, and adds its time. */
static convoy_status admit_link(const struct context *context, struct strips *strips, int i,
                                const struct cursor *cursor) {
    const struct graph_step *step = &strips->steps[i];
    struct strip_link *link = &strips->links[i];
    const struct range held = cursor->held[i], earlier = cursor->earlier[i], fresh = cursor->fresh[i];
    if (held.begin < earlier.begin || held.end < earlier.end) return CONVOY_UNSUPPORTED;
    link->rows = max64(link->rows, range_count(held));
    if (range_count(fresh) == 0) return CONVOY_OK;
    if (!step_convolution(step)) {
        const double share = (double)range_count(fresh) / (double)(step_images(step) * step_rows(step));
        strips->seconds += (share * step_cycles(context, step) + ITEM_CYCLES) / CYCLES_PER_SECOND;
        return CONVOY_OK;
    }
    const struct axis axis = strip_axis(step, fresh);
    const int index = plan_index(step, link, axis);
    if (index == MOST_STRIP_PLANS || axis.in < 1 || axis.pad < 0) return CONVOY_UNSUPPORTED;
    const convoy_status status =
        link->plans[index] ? CONVOY_OK : plan_strip(context, step, axis, &link->plans[index]);
    if (status != CONVOY_OK) return status;
    strips->seconds += plan_seconds(link->plans[index]);
    strips->solver_scratch =
        (size_t)max64((int64_t)strips->solver_scratch, (int64_t)plan_workspace_size(link->plans[index]));
    return CONVOY_OK;
}

/* Winograd's tiles have 4 rows, and a strip that ends within one wastes the rest. */
static int64_t granule_of(const struct graph_step *steps, int count) {
    int64_t granule = 1;
    for (const struct graph_step *step = steps; step < steps + count; step++) {
        if (!step_convolution(step)) continue;
        const int64_t finer = max64(step_rows(step) / step_rows(&steps[count - 1]), 1);
        if (recipe_traits(&step->convolution->choice->recipe) & TRAIT_WINOGRAD)
            granule = max64(granule, 4 / gcd64(finer, 4));
    }
    return granule;
}

static void cut_rows(const struct context *context, struct strips *strips, int64_t bytes) {
    const struct graph_step *last = &strips->steps[strips->count - 1];
    const int64_t images = step_images(last), threads = context_planning_threads(context);
    strips->granule = granule_of(strips->steps, strips->count);
    const int64_t granules = ceil_div(step_rows(last), strips->granule);
    strips->bands = images >= 4 * threads ? 1 : max64(min64(threads / gcd64(images, threads), granules), 1);
    strips->workers = (int)min64(context->threads, images * strips->bands);
    double touched = array_bytes(&strips->steps->arrays[TERM_X]);
    for (const struct graph_step *step = strips->steps; step <= last; step++)
        touched += array_bytes(&step->arrays[SLOT_RESULT]);
    const int64_t fitting = (int64_t)((double)bytes / touched * (double)(images * granules));
    strips->height = strips->granule * even_part(ceil_div(granules, strips->bands), fitting);
}

static void lay_out_scratch(struct strips *strips) {
    (void)cpu_add_array(&strips->worker_size, (int64_t)strips->solver_scratch + 1, 1);
    for (int i = 0; i < strips->count; i++) {
        const struct graph_step *step = &strips->steps[i];
        struct strip_link *link = &strips->links[i];
        if (!link->is_kept) link->buffer = cpu_add_array(&strips->worker_size, link->rows, row_bytes(step));
        if (packs_first(step))
            link->filter =
                cpu_add_array(&strips->shared_size, (int64_t)step->convolution->choice->plan->packed_size, 1);
    }
}

/* The links' estimates count what they pass on as traffic with the outer caches. */
static void finish_estimate(const struct context *context, struct strips *strips) {
    const int64_t items = step_images(strips->steps) * strips->bands;
    const double rounds = (double)ceil_div(items, context_planning_threads(context));
    strips->seconds *= rounds / (double)strips->bands;
    for (int i = 0; i < strips->count; i++) {
        const struct graph_step *step = &strips->steps[i];
        const double passed = array_bytes(&step->arrays[SLOT_RESULT]) * rounds / (double)items;
        if (!strips->links[i].is_kept) strips->seconds -= CHAINED_BYTE * passed / CYCLES_PER_SECOND;
        if (packs_first(step)) strips->seconds += step->convolution->choice->plan->pack_seconds;
    }
}

convoy_status strips_create(const struct context *context, const struct graph_step *steps, int count,
                            unsigned kept, int64_t bytes, struct strips **strips) {
    struct strips *made = *strips = memory_allocate(1, sizeof *made);
    if (!made) return CONVOY_OUT_OF_MEMORY;
    *made = (struct strips){steps, .count = count};
    for (int i = 0; i < count; i++) made->links[i].is_kept = kept >> i & 1 || i == count - 1;
    cut_rows(context, made, bytes);
    convoy_status status =
        step_rows(&steps[count - 1]) / made->height > MOST_STRIPS ? CONVOY_UNSUPPORTED : CONVOY_OK;
    for (int64_t band = 0; band < made->bands; band++)
        for (struct cursor cursor = open_band(made, band); status == CONVOY_OK && next_strip(made, &cursor);)
            for (int i = 0; i < count && status == CONVOY_OK; i++)
                status = admit_link(context, made, i, &cursor);
    if (status != CONVOY_OK) {
        strips_destroy(made);
        *strips = NULL;
        return status == CONVOY_UNSUPPORTED ? CONVOY_OK : status;
    }
    lay_out_scratch(made);
    finish_estimate(context, made);
    return CONVOY_OK;
}

void strips_destroy(struct strips *strips) {
    for (int i = 0; strips && i < strips->count; i++)
        for (int j = 0; j < MOST_STRIP_PLANS; j++) plan_destroy(strips->links[i].plans[j]);
    memory_free(strips);
}
