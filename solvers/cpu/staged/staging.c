/* Choosing the boxes. */
#include "solvers/cpu/staged/staging.h"

#include <math.h>

#include "base/memory.h"

/* A smaller box would leave a child too little to do with each pass over its filter. */
enum { LEAST_SHARED_PIXELS = 1024, LEAST_PRIVATE_PIXELS = 192 };

/* Each piece of a line of a channels-first tensor is a stream to start, which a few lines of the cache repay.
 */
enum { LEAST_LINE_BYTES = 3 * CACHE_LINE };

/* Winograd's tiles are four outputs long, or six along a single axis. */
enum { TILE = 4, LINE_TILE = 12 };

/* The windows of the filter that a private box spans at least, so that its overlaps stay small. */
enum { LEAST_WINDOWS = 4 };

#define MOST_STAGED_ELEMENTS (INT64_C(1) << 48)

/* The size of the boxes: in x for backward data, and otherwise in y. */
struct box_size {
    int64_t images, axes[AXES];
};

/* `whole` is the child's problem on the caller's strides, with as few axes as it can have. */
struct design {
    struct staged_plan *plan;
    const struct request *request;
    const struct staging_method *method;
    struct problem whole;
};

/* A cut box holds its padding too, which nothing else bounds. */
int64_t side_pixels(const struct staged_side *side, int64_t images) {
    int64_t pixels = images;
    for (int a = 0; a < AXES; a++) pixels = saturating_multiply(pixels, side->axes[a].size);
    return pixels;
}

static bool is_cut_in_x(const struct problem *problem) { return problem->pass == CONVOY_BACKWARD_DATA; }

static struct box_size whole_box(const struct problem *problem) {
    struct box_size box = {.images = problem->batch};
    for (int a = 0; a < AXES; a++)
        box.axes[a] = is_cut_in_x(problem) ? problem->axes[a].in : problem->axes[a].out;
    return box;
}

static int64_t box_pixels(struct box_size box) {
    return box.images * box.axes[DEPTH] * box.axes[HEIGHT] * box.axes[WIDTH];
}

/* Cuts one axis so that each box has `size` positions. */
static void cut_axis(enum convoy_pass pass, int64_t size, int a, struct axis *axis, struct staged_side *x,
                     struct staged_side *y) {
    const int64_t window = (axis->taps - 1) * axis->dilation;
    if (pass != CONVOY_BACKWARD_DATA) {
        x->axes[a].first = -axis->pad;
        axis->in = (size - 1) * axis->stride + window + 1;
        axis->out = size;
        axis->pad = 0;
        y->axes[a].advance = size;
    } else { /* `size` is a multiple of the stride, so that all boxes meet the taps alike */
        y->axes[a].first = floor_div(axis->pad - window, axis->stride);
        axis->in = size;
        axis->out = floor_div(size - 1 + axis->pad, axis->stride) - y->axes[a].first + 1;
        axis->pad -= y->axes[a].first * axis->stride;
        y->axes[a].advance = size / axis->stride;
    }
    x->axes[a].advance = y->axes[a].advance * axis->stride;
}

int64_t staging_pixel_step(int64_t elements, enum convoy_dtype type) {
    const int64_t size = (int64_t)dtype_size(type);
    if (elements * size % 1024 == 0) return elements + CACHE_LINE / size;
    return type == DTYPE_COPIED_U8 ? round_up(elements, sizeof(float)) : elements;
}

static struct staged_side side_of(const struct design *design, enum tensor tensor) {
    const struct problem *whole = &design->whole;
    struct staged_side side = {.type = design->request->problem->types[tensor],
                               .staged_type = whole->types[tensor],
                               .channels = whole->groups *
                                           (tensor == TENSOR_X ? whole->in_channels : whole->out_channels),
                               .strides = tensor == TENSOR_X ? whole->x : whole->y};
    for (int a = 0; a < AXES; a++)
        side.axes[a].extent = side.axes[a].size = tensor == TENSOR_X ? whole->axes[a].in : whole->axes[a].out;
    side.pixel_step = staging_pixel_step(side.channels, side.staged_type);
    return side;
}

static bool stays_inside(const struct staged_side *side, const int64_t counts[AXES]) {
    for (int a = 0; a < AXES; a++)
        if (side->axes[a].first < 0 ||
            side->axes[a].first + (counts[a] - 1) * side->axes[a].advance + side->axes[a].size >
                side->axes[a].extent)
            return false;
    return true;
}

/* Gives the side's copy a place from `offset` on, and returns its end. A word may reach past the last
 * element. */
static size_t place_side(struct staged_side *side, int64_t images, size_t offset) {
    side->offset = offset;
    side->staged_strides = side->strides;
    if (!side->is_staged) return offset;
    int64_t step = side->pixel_step;
    for (int a = AXES - 1; a >= 0; step *= side->axes[a--].size) side->staged_strides.axis[a] = step;
    side->staged_strides.channel = 1;
    side->staged_strides.batch = step;
    return offset + cpu_scratch_size(
                        images * step * (int64_t)dtype_size(side->staged_type) / (int64_t)sizeof(float) + 1);
}

/* Fills in the plan's boxes, and gives the problem of one. A box too large to describe gets a child_offset
 * of SIZE_MAX. */
static struct problem cut(const struct design *design, struct box_size box) {
    struct staged_plan *plan = design->plan;
    struct staged_side *sides[TENSORS] = {[TENSOR_X] = &plan->x, [TENSOR_Y] = &plan->y};
    struct problem child = design->whole;
    const struct box_size whole = whole_box(&child);
    plan->x = side_of(design, TENSOR_X);
    plan->y = side_of(design, TENSOR_Y);
    plan->batch = child.batch;
    child.batch = plan->images = box.images;
    for (int a = 0; a < AXES; a++) {
        plan->counts[a] = ceil_div(whole.axes[a], box.axes[a]);
        if (plan->counts[a] > 1) cut_axis(child.pass, box.axes[a], a, &child.axes[a], &plan->x, &plan->y);
        plan->x.axes[a].size = child.axes[a].in;
        plan->y.axes[a].size = child.axes[a].out;
    }
    plan->child_offset = SIZE_MAX;
    size_t end = 0, own_size = design->method->box_size;
    for (enum tensor tensor = TENSOR_X; tensor <= TENSOR_Y; tensor += TENSOR_Y - TENSOR_X) {
        struct staged_side *side = sides[tensor];
        if (saturating_multiply(side_pixels(side, box.images), side->pixel_step) > MOST_STAGED_ELEMENTS)
            return child;
        side->is_staged = plan->batch % box.images != 0 || !stays_inside(side, plan->counts) ||
                          side->strides.channel != 1 || side->type != side->staged_type ||
                          design->method->stages_all;
        if (plan->is_derived && tensor == problem_result(&child)) side->is_staged = false;
        (void)cpu_add_array(&own_size, side_pixels(side, box.images), design->method->pixel_sizes[tensor]);
        end = place_side(side, box.images, end);
    }
    child.x = plan->x.staged_strides;
    child.y = plan->y.staged_strides;
    problem_normalize(&child);
    plan->own_offset = end;
    plan->child_offset = end + own_size;
    plan->box = child;
    if (design->method->derive) design->method->derive(&plan->box, &child);
    return child;
}

static size_t room_of(const struct design *design) {
    const size_t limit = design->request->workspace_limit;
    return limit > design->method->shared_size ? limit - design->method->shared_size : 0;
}

/* ---- Boxes for the whole team ---- */

/* Halves the outermost axis that can be. */
static bool shrink(const struct problem *problem, struct box_size *box) {
    if (box->images > 1) {
        box->images = even_part(problem->batch, ceil_div(box->images, 2));
        return true;
    }
    for (int a = 0; a < AXES; a++) {
        const int64_t unit = is_cut_in_x(problem) ? problem->axes[a].stride : 1;
        if (box->axes[a] <= unit) continue;
        box->axes[a] = round_up(ceil_div(box->axes[a], 2), unit);
        return true;
    }
    return false;
}

/* The largest box that leaves half of the workspace to the child, and then smaller ones until one fits the
 * cache. Cutting inside an image copies the overlaps twice, so that is done only while it stays cheap. */
static struct box_size shared_box(const struct design *design) {
    const struct staged_plan *plan = design->plan;
    struct box_size box = whole_box(&design->whole);
    struct box_size chosen = box;
    double first_copied = 0;
    do {
        (void)cut(design, box);
        const bool fits = plan->child_offset <= room_of(design) / 2;
        const double copied = fits ? (double)plan->child_offset * (double)staging_box_count(plan) : 0;
        if (first_copied > 0 && (!fits || copied > MOST_OVERLAP_FACTOR * first_copied)) break;
        chosen = box;
        if (!fits) continue;
        if (first_copied == 0) first_copied = copied;
        const bool has_overlaps = box.images == 1 && problem_taps(&design->whole) > 1;
        const size_t cache = (size_t)design->request->context->cpu.l3_bytes / (has_overlaps ? 1 : 8);
        if (plan->child_offset <= cache || box_pixels(box) < 2 * LEAST_SHARED_PIXELS) break;
    } while (shrink(&design->whole, &box));
    return chosen;
}

/* ---- Boxes for one worker ---- */

/* The multiple of `unit` near `wanted` that overhangs the extent least. */
static int64_t even_size(int64_t extent, int64_t wanted, int64_t unit, double overhang_loss) {
    enum { MOST_TRIES = 256 };
    if (unit >= extent) return extent;
    int64_t best = extent;
    double least_loss = DOUBLED_BOX_LOSS * log2((double)extent / (double)wanted);
    const int64_t least = max64(wanted * 2 / 3, wanted - saturating_multiply(unit, MOST_TRIES / 2));
    int64_t size = max64(round_up(least, unit), unit);
    for (int i = 0; i < MOST_TRIES && size > 0 && size < extent && size <= 2 * wanted + unit;
         i++, size += unit) {
        const double loss = (double)round_up(extent, size) / (double)extent - 1 +
                            (extent % size ? overhang_loss : 0) +
                            DOUBLED_BOX_LOSS * fabs(log2((double)size / (double)wanted));
        if (loss < least_loss) {
            best = size;
            least_loss = loss;
        }
    }
    return best;
}

static bool suits_tiles(const struct problem *problem) {
    return problem_taps(problem) > 1 && problem->in_channels * problem->out_channels >= 32 * 32;
}

/* A box is long enough to pay for a pass over the filter, which costs less the shorter the sum is. The plan
 * has the whole as its box. */
static int64_t private_pixels(const struct design *design) {
    const struct problem *whole = &design->whole;
    const struct context *context = design->request->context;
    const double pixels = (double)box_pixels(whole_box(whole));
    const double fitting =
        pixels * (double)context->cpu.l2_bytes / 3 / fmax((double)design->plan->child_offset, 1);
    const double least =
        (double)min64(LEAST_PRIVATE_PIXELS * (suits_tiles(whole) ? 2 : 1),
                      4 * whole->in_channels * problem_taps(whole)) *
        (is_cut_in_x(whole) ? floor((double)problem_in_pixels(whole) / (double)problem_out_pixels(whole))
                            : 1);
    const double cycles = cpu_tensor_bytes(whole) / sizeof(float) +
                          problem_products(whole) / (MULTIPLY_ADD_UNITS * context->cpu.kernels->lanes);
    const int64_t shares = min64(cpu_items_wanted(context, cycles), 4 * context_planning_threads(context));
    return (int64_t)fmax(fmax(least, 1), fmin(fitting, pixels / (double)shares));
}

/* Cuts from the outside in, and leaves each axis long enough that the overlaps stay small. */
static struct box_size private_box(const struct design *design) {
    const struct problem *whole = &design->whole;
    (void)cut(design, whole_box(whole));
    const int64_t wanted = private_pixels(design);
    const int64_t windows = max64(design->method->least_windows, LEAST_WINDOWS);
    const double overhang_loss = design->plan->x.is_staged && design->plan->y.is_staged ? 0 : OVERHANG_LOSS;
    struct box_size box = whole_box(whole);
    box.images = even_size(box.images, max64(wanted / (box_pixels(box) / box.images), 1), 1, overhang_loss);
    for (int a = 0; a < AXES && box.images == 1 && box_pixels(box) > 2 * wanted; a++) {
        const struct axis *axis = &whole->axes[a];
        const int64_t window = (axis->taps - 1) * axis->dilation;
        const int64_t step = is_cut_in_x(whole) ? axis->stride : 1;
        const int64_t tile = window == 0 ? 1
                                         : axis->dilation * (!suits_tiles(whole)                 ? 1
                                                             : problem_taps(whole) == axis->taps ? LINE_TILE
                                                                                                 : TILE);
        const int64_t least = a == WIDTH ? max64(wanted / 16, LEAST_LINE_BYTES / (int64_t)sizeof(float)) : 1;
        const int64_t size = max64(max64(wanted / (box_pixels(box) / box.axes[a]), least),
                                   saturating_multiply(windows, window) / (axis->stride / step));
        box.axes[a] =
            even_size(box.axes[a], min64(size, box.axes[a]), saturating_multiply(step, tile), overhang_loss);
    }
    return box;
}

/* The share of the threads' time that goes into pixels that exist. */
static double private_efficiency(const struct design *design, struct box_size box) {
    const int64_t threads = context_planning_threads(design->request->context);
    return (double)box_pixels(whole_box(&design->whole)) / (double)box_pixels(box) /
           (double)round_up(staging_box_count(design->plan), threads);
}

/* ---- Children ---- */

static int64_t worker_count(const struct staged_plan *plan, const struct context *context) {
    return plan->is_private ? cpu_workers(context, plan->runs) : 1;
}

/* `room` is for one box's children. */
static convoy_status plan_box(const struct staged_plan *plan, const struct request *request,
                              const struct problem *problem, size_t room, struct plan **child) {
    struct context context = *request->context;
    context.is_one_worker |= plan->is_private;
    struct request own = *request;
    own.context = &context;
    return plan_child(&own, problem, plan->base.child_count == 0, room, child);
}

/* The workspace that is left for one box's children, beside a filter that the plan packs into it. */
static size_t child_room(const struct staged_plan *plan, const struct request *request, size_t packed_size) {
    const size_t taken =
        plan->base.shared_size +
        (request->problem->constant_filter ? 0 : cpu_scratch_size((int64_t)packed_size / 4 + 1));
    if (taken >= request->workspace_limit) return 0;
    const size_t each = (request->workspace_limit - taken) / (size_t)worker_count(plan, request->context);
    return each > plan->child_offset ? each - plan->child_offset : 0;
}

/* A filter that serves several boxes is packed once, before the first, if the child can take it so. */
static convoy_status plan_first_child(const struct staged_plan *plan, const struct request *request,
                                      struct problem problem, struct plan **child) {
    const size_t room = child_room(plan, request, 0);
    if (room == 0) return decline(request, lack_of_workspace);
    if (staging_box_count(plan) > 1 && !problem.constant_filter && problem.pass != CONVOY_BACKWARD_FILTER) {
        problem.constant_filter = true;
        const convoy_status status = plan_box(plan, request, &problem, room, child);
        if (status == CONVOY_OK &&
            plan_workspace_size(*child) < child_room(plan, request, (*child)->packed_size))
            return status;
        if (status == CONVOY_OK) plan_destroy(*child);
        if (status == CONVOY_OUT_OF_MEMORY) return status;
        if (plan->is_private) return decline(request, lack_of_workspace);
        problem.constant_filter = false;
    }
    return plan_box(plan, request, &problem, room, child);
}

static void describe(struct staged_plan *plan, const struct context *context) {
    struct plan *base = &plan->base;
    size_t size = 0;
    double seconds = 0;
    for (size_t i = 0; i < base->child_count; i++) {
        size = (size_t)max64((int64_t)size, (int64_t)plan_workspace_size(base->children[i]));
        seconds += plan_seconds(base->children[i]);
    }
    const int64_t boxes = staging_box_count(plan);
    const double copied =
        (double)boxes * (double)(plan->is_derived ? plan->own_offset : plan->child_offset) / sizeof(float);
    base->run_seconds =
        (double)ceil_div(boxes, worker_count(plan, context)) * seconds + box_seconds(context, copied);
    base->items = plan->runs;
    if (plan->is_private)
        cpu_reserve_scratch(base, context, plan->base.shared_size,
                            plan->child_offset + cpu_scratch_size((int64_t)size / 4), plan->runs);
    else
        base->scratch_size = plan->base.shared_size + plan->child_offset + size;
}

convoy_status staging_add_child(struct staged_plan *plan, const struct request *request,
                                const struct problem *problem) {
    struct plan *child = NULL;
    convoy_status status =
        plan_box(plan, request, problem, child_room(plan, request, plan->base.packed_size), &child);
    if (status == CONVOY_OK) status = plan_add_child(&plan->base, child);
    if (status == CONVOY_OK) describe(plan, request->context);
    return status;
}

convoy_status staging_plan(struct staged_plan *plan, const struct request *request,
                           const struct staging_method *method) {
    struct problem whole = method->child;
    whole.x = request->problem->x;
    whole.y = request->problem->y;
    const struct design design = {plan, request, method, problem_flattened(&whole)};
    plan->base.shared_size = method->shared_size;
    plan->is_derived = method->derive != NULL;
    struct plan *child = NULL;
    convoy_status status = CONVOY_UNSUPPORTED;
    if (!method->wants_large_boxes) {
        const struct box_size box = private_box(&design);
        const struct problem problem = cut(&design, box);
        plan->is_private = true;
        plan->runs = min64(staging_box_count(plan), method->most_runs ? method->most_runs : INT64_MAX);
        if (private_efficiency(&design, box) > LEAST_PRIVATE_EFFICIENCY)
            status = plan_first_child(plan, request, problem, &child);
    }
    if (status == CONVOY_UNSUPPORTED) {
        plan->is_private = false;
        plan->runs = 1;
        const struct problem problem = cut(&design, shared_box(&design));
        status = plan_first_child(plan, request, problem, &child);
    }
    if (status == CONVOY_OK) status = plan_add_child(&plan->base, child);
    if (status != CONVOY_OK) return status;
    plan->base.additions = child->additions;
    if (child->problem.constant_filter) plan_share_packing(&plan->base);
    describe(plan, request->context);
    return CONVOY_OK;
}
