#include "graph/shapes.h"

#include <inttypes.h>
#include <math.h>

#include "base/arithmetic.h"
#include "graph/operations.h"

#define TEXT(extents) extents_to_text(extents).text

/* A node, and the shape that its rule starts from: that of its first input. */
struct inference {
    const convoy_node *node;
    const struct extents *shapes;
    struct extents *result;
};

static const struct extents *input_of(struct inference given, int index) {
    const int32_t input = node_input(given.node, index);
    return input ? &given.shapes[input] : NULL;
}

static convoy_status need_rank(struct inference given, int least, int most) {
    const struct extents *x = input_of(given, 0);
    if (x->rank >= least && x->rank <= most) return CONVOY_OK;
    if (least == most) return FAIL(CONVOY_INVALID, "x has the shape %s, but needs %d axes", TEXT(x), least);
    return FAIL(CONVOY_INVALID, "x has the shape %s, but needs %d to %d axes", TEXT(x), least, most);
}

static convoy_status need_axis(struct inference given) {
    const int64_t axis = given.node->axis;
    return need_rank(given, (int)(axis < 0 ? -axis : axis + 1), RANK);
}

/* Of some inputs, where they are given. */
static convoy_status need_shapes(struct inference given, int first, int last, struct extents wanted) {
    for (int i = first; i <= last; i++)
        if (input_of(given, i) && !extents_equal(input_of(given, i), &wanted))
            return FAIL(CONVOY_INVALID, "inputs[%d] has the shape %s, but beside x of %s it needs %s", i,
                        TEXT(input_of(given, i)), TEXT(input_of(given, 0)), TEXT(&wanted));
    return CONVOY_OK;
}

static struct extents vector_of(int64_t count) { return (struct extents){1, {count}}; }

struct margins margins_of(const convoy_node *node, int axis, int64_t extent, int64_t taps) {
    if (node->operation == CONVOY_OP_PAD || node->mode == CONVOY_PADDING_GIVEN)
        return (struct margins){node->pad_begin[axis], node->pad_end[axis]};
    const int64_t reach = saturating_multiply(max64(taps - 1, 0), max64(node->dilation[axis], 1));
    const int64_t total = max64(reach - floor_mod(extent - 1, max64(node->stride[axis], 1)), 0);
    const int64_t begin = node->mode == CONVOY_PADDING_SAME_UPPER ? total / 2 : total - total / 2;
    return (struct margins){begin, total - begin};
}

/* ---- Convolutions ---- */

convoy_problem convolution_layer(const convoy_node *node, const struct extents *x, const struct extents *w) {
    const int64_t groups = max64(node->groups, 1);
    convoy_problem layer = {.size = sizeof layer,
                            .dtype = CONVOY_F32,
                            .spatial_rank = x->rank - 2,
                            .transposed = node->transposed,
                            .batch = x->of[0],
                            .in_channels = x->of[1],
                            .out_channels =
                                node->transposed ? saturating_multiply(w->of[1], groups) : w->of[0],
                            .groups = groups};
    for (int a = 0; a < layer.spatial_rank; a++) {
        const struct margins margins = margins_of(node, a, x->of[2 + a], w->of[2 + a]);
        layer.in_size[a] = x->of[2 + a];
        layer.filter_size[a] = w->of[2 + a];
        layer.stride[a] = node->stride[a];
        layer.dilation[a] = node->dilation[a];
        layer.pad_begin[a] = margins.begin;
        layer.pad_end[a] = margins.end;
        layer.output_padding[a] = node->output_padding[a];
    }
    return layer;
}

/* The bias and the zero points. */
static convoy_status need_vectors(struct inference given, int64_t channels) {
    const struct extents *x_zero = input_of(given, LAYER_X_ZERO);
    if (x_zero && extents_count(x_zero) != 1)
        return FAIL(CONVOY_INVALID, "x_zero has the shape %s, but must be one value", TEXT(x_zero));
    const convoy_status status = need_shapes(given, LAYER_BIAS, LAYER_BIAS, vector_of(channels));
    return status == CONVOY_OK ? need_shapes(given, LAYER_W_ZERO, LAYER_W_ZERO, vector_of(channels)) : status;
}

static convoy_status infer_convolution(struct inference given) {
    const struct extents *x = input_of(given, 0), *w = input_of(given, 1);
    convoy_status status = need_rank(given, 3, 2 + AXES);
    if (status != CONVOY_OK) return status;
    const convoy_problem layer = convolution_layer(given.node, x, w);
    if (w->rank != x->rank ||
        x->of[1] != (layer.transposed ? w->of[0] : saturating_multiply(w->of[1], layer.groups)))
        return FAIL(CONVOY_INVALID, "x has the shape %s, which does not fit w of %s in %" PRId64 " group%s",
                    TEXT(x), TEXT(w), layer.groups, layer.groups > 1 ? "s" : "");
    struct problem problem;
    status = problem_from_public(&layer, &problem);
    if (status != CONVOY_OK) return status;
    problem_extents(&problem, layer.transposed ? TENSOR_X : TENSOR_Y, layer.spatial_rank, given.result->of);
    return need_vectors(given, layer.out_channels);
}

static convoy_status infer_matrix_product(struct inference given) {
    const struct extents *x = input_of(given, 0), *w = input_of(given, 1);
    const convoy_status status = need_rank(given, 1, 2 + AXES);
    if (status != CONVOY_OK) return status;
    if (w->rank != 2 || w->of[1] != x->of[x->rank - 1])
        return FAIL(CONVOY_INVALID, "x has the shape %s, which does not fit w of %s", TEXT(x), TEXT(w));
    given.result->of[x->rank - 1] = w->of[0];
    return need_vectors(given, w->of[0]);
}

/* ---- Norms and arithmetic ---- */

static convoy_status infer_by_channel(struct inference given) {
    const struct extents *x = input_of(given, 0);
    const convoy_status status = need_rank(given, 2, RANK);
    if (status != CONVOY_OK) return status;
    const int64_t groups = given.node->operation == CONVOY_OP_GROUP_NORM ? given.node->groups : 0;
    if (groups > 0 && x->of[1] % groups != 0)
        return FAIL(CONVOY_INVALID, "x has %" PRId64 " channels, which groups (%" PRId64 ") does not divide",
                    x->of[1], groups);
    return need_shapes(given, 1, 4, vector_of(x->of[1]));
}

static convoy_status infer_layer_norm(struct inference given) {
    const struct extents *x = input_of(given, 0);
    const convoy_status status = need_axis(given);
    if (status != CONVOY_OK) return status;
    struct extents tail = {0};
    for (int a = node_axis(given.node, x->rank); a < x->rank; a++) tail.of[tail.rank++] = x->of[a];
    return need_shapes(given, 1, 2, tail);
}

static convoy_status infer_training(struct inference given) {
    const struct extents *x = input_of(given, 0), pair = {2, {2, x->of[1]}};
    convoy_status status = need_rank(given, 2, RANK);
    if (status == CONVOY_OK) status = need_shapes(given, 1, 1, *x);
    if (status == CONVOY_OK) status = need_shapes(given, 2, 3, pair);
    if (given.node->operation != CONVOY_OP_NORM_GRADIENT) *given.result = pair;
    return status == CONVOY_OK ? need_shapes(given, 4, 4, vector_of(x->of[1])) : status;
}

static convoy_status infer_broadcast(struct inference given) {
    const struct extents *a = input_of(given, 0), *b = input_of(given, 1),
                         *shorter = a->rank < b->rank ? a : b;
    *given.result = shorter == a ? *b : *a;
    int64_t *extent = given.result->of + given.result->rank - shorter->rank;
    for (int i = 0; i < shorter->rank; i++, extent++) {
        if (*extent == 1) *extent = shorter->of[i];
        if (shorter->of[i] != 1 && shorter->of[i] != *extent)
            return FAIL(CONVOY_INVALID, "the shapes %s and %s do not broadcast", TEXT(a), TEXT(b));
    }
    return CONVOY_OK;
}

/* ---- Windows ---- */

struct axis sliding_axis(const convoy_node *node, int axis, int64_t extent) {
    const struct margins margins = margins_of(node, axis, extent, node->window[axis]);
    const int64_t pad = margins.begin, padded = extent + pad + margins.end;
    if (node->operation == CONVOY_OP_PAD) return (struct axis){extent, padded, 1, 1, 1, pad};
    struct axis result = {
        extent, 0, node->window[axis], max64(node->stride[axis], 1), max64(node->dilation[axis], 1), pad};
    const int64_t room = padded - (result.taps - 1) * result.dilation - 1;
    if (node->rounding == CONVOY_ROUND_UP)
        result.out = 1 + min64(ceil_div(room, result.stride), (extent + pad - 1) / result.stride);
    else
        result.out =
            1 + (node->rounding == CONVOY_ROUND_DOWN ? floor_div(room, result.stride) : room / result.stride);
    return result;
}

/* Only at the ends can one miss it, unless the image fits between two taps. */
static bool windows_meet_image(const struct axis *axis) {
    const int64_t step = axis->in >= axis->dilation ? max64(axis->out - 1, 1) : 1;
    for (int64_t o = 0; o < axis->out; o += step)
        if (range_count(axis_taps_inside(axis, o)) <= 0) return false;
    return true;
}

static const char *padding_unfit(const convoy_node *node, int a, int64_t extent) {
    const int64_t most = max64(node->pad_begin[a], node->pad_end[a]);
    if (node->mode == CONVOY_PAD_REFLECT && most >= extent) return "is too short to reflect";
    return node->mode == CONVOY_PAD_WRAP && most > extent ? "is too short to wrap" : NULL;
}

static convoy_status infer_sliding(struct inference given) {
    const convoy_node *node = given.node;
    const convoy_status status = need_rank(given, node->rank + 2, node->rank + 2);
    for (int a = 0; a < node->rank && status == CONVOY_OK; a++) {
        const struct axis axis = sliding_axis(node, a, given.result->of[2 + a]);
        const char *fault = NULL;
        const bool fills = node->operation == CONVOY_OP_PAD && node->mode == CONVOY_PAD_CONSTANT;
        if (axis.out < 1 || (axis.in < 1 && !fills))
            fault = "leaves no result";
        else if (node->operation == CONVOY_OP_PAD)
            fault = padding_unfit(node, a, axis.in);
        else if (!windows_meet_image(&axis))
            fault = "has a window that meets only padding";
        if (fault)
            return FAIL(CONVOY_INVALID, "x has the shape %s, whose axis %d %s", TEXT(input_of(given, 0)),
                        2 + a, fault);
        given.result->of[2 + a] = axis.out;
    }
    return status;
}

static convoy_status infer_global_pool(struct inference given) {
    for (int a = 2; a < given.result->rank; a++) given.result->of[a] = 1;
    return need_rank(given, 3, RANK);
}

static convoy_status infer_resize(struct inference given) {
    const struct extents wanted = node_extents(given.node), *x = input_of(given, 0),
                         *like = input_of(given, 1);
    if (!like && wanted.rank > 0) like = &wanted;
    const convoy_status status = need_rank(given, 3, 2 + AXES);
    if (status != CONVOY_OK) return status;
    if (like && like->rank < x->rank - 2)
        return FAIL(CONVOY_INVALID, "the shape %s has too few axes for x of %s", TEXT(like), TEXT(x));
    for (int a = 2; a < x->rank; a++) {
        const double scaled = floor((double)x->of[a] * given.node->scales[a - 2]);
        given.result->of[a] = like ? like->of[like->rank - x->rank + a] : (int64_t)fmin(scaled, 0x1p62);
        if (given.result->of[a] < 1 || max64(given.result->of[a], x->of[a]) > INT32_MAX)
            return FAIL(CONVOY_INVALID, "axis %d of x of %s would have %" PRId64 " pixels, not 1 to 2^31 - 1",
                        a, TEXT(x), given.result->of[a]);
    }
    return CONVOY_OK;
}

/* ---- Views ---- */

static convoy_status infer_concatenation(struct inference given) {
    const convoy_status status = need_axis(given);
    const int axis = node_axis(given.node, given.result->rank);
    for (int i = 1; i < given.node->input_count && status == CONVOY_OK; i++) {
        struct extents part = *input_of(given, i);
        const int64_t total = saturating_add(given.result->of[axis], part.of[axis]);
        part.of[axis] = given.result->of[axis] = total;
        if (!extents_equal(&part, given.result))
            return FAIL(CONVOY_INVALID, "inputs[%d] has the shape %s, which does not join %s along axis %d",
                        i, TEXT(input_of(given, i)), TEXT(input_of(given, 0)), axis);
    }
    return status;
}

static int64_t slice_bound(int64_t index, int64_t extent) {
    return clamp64(index < 0 ? index + extent : index, 0, extent);
}

int64_t slice_first(const convoy_node *node, const struct extents *x) {
    return slice_bound(node->begin, x->of[node_axis(node, x->rank)]);
}

static convoy_status infer_slice(struct inference given) {
    const struct extents *x = input_of(given, 0);
    const convoy_status status = need_axis(given);
    if (status != CONVOY_OK) return status;
    const int axis = node_axis(given.node, x->rank);
    const int64_t length = slice_bound(given.node->end, x->of[axis]) - slice_first(given.node, x);
    given.result->of[axis] = ceil_div(max64(length, 0), max64(given.node->step, 1));
    return CONVOY_OK;
}

static convoy_status infer_transposition(struct inference given) {
    for (int a = 0; a < given.node->rank; a++)
        given.result->of[a] = input_of(given, 0)->of[given.node->order[a]];
    return need_rank(given, given.node->rank, given.node->rank);
}

static convoy_status infer_reshaping(struct inference given) {
    const struct extents *x = input_of(given, 0), *like = input_of(given, 1);
    const struct extents wanted = node_extents(given.node);
    struct extents *result = given.result, rest = *x; /* the axes that are not kept, as an empty batch is */
    *result = like ? *like : wanted;
    int open = -1, opens = 0;
    int64_t known = 1;
    for (int a = 0; !like && a < wanted.rank; a++) {
        if (wanted.of[a] == 0 && a < x->rank) {
            result->of[a] = x->of[a];
            rest.of[a] = 1;
        } else if (wanted.of[a] == -1) {
            result->of[open = a] = 1;
            opens++;
        } else {
            known = saturating_multiply(known, wanted.of[a]);
        }
    }
    if (opens == 1 && known > 0) result->of[open] = extents_count(&rest) / known;
    if (opens <= (known > 0) && extents_count(result) == extents_count(x)) return CONVOY_OK;
    return FAIL(CONVOY_INVALID, "x has the shape %s, which cannot become %s", TEXT(x),
                TEXT(like ? like : &wanted));
}

static convoy_status apply_rule(struct inference given) {
    switch (given.node->operation) {
    case CONVOY_OP_CONVOLUTION: return infer_convolution(given);
    case CONVOY_OP_MATRIX_PRODUCT: return infer_matrix_product(given);
    case CONVOY_OP_SCALE_SHIFT:
    case CONVOY_OP_BATCH_NORM:
    case CONVOY_OP_GROUP_NORM: return infer_by_channel(given);
    case CONVOY_OP_LAYER_NORM: return infer_layer_norm(given);
    case CONVOY_OP_ADD:
    case CONVOY_OP_SUBTRACT:
    case CONVOY_OP_MULTIPLY: return infer_broadcast(given);
    case CONVOY_OP_MAX_POOL:
    case CONVOY_OP_AVERAGE_POOL:
    case CONVOY_OP_PAD: return infer_sliding(given);
    case CONVOY_OP_GLOBAL_MAX_POOL:
    case CONVOY_OP_GLOBAL_AVERAGE_POOL: return infer_global_pool(given);
    case CONVOY_OP_RESIZE: return infer_resize(given);
    case CONVOY_OP_CONCATENATE: return infer_concatenation(given);
    case CONVOY_OP_SLICE: return infer_slice(given);
    case CONVOY_OP_TRANSPOSE: return infer_transposition(given);
    case CONVOY_OP_RESHAPE: return infer_reshaping(given);
    case CONVOY_OP_MOMENTS:
    case CONVOY_OP_NORM_PARAMETER_GRADIENTS:
    case CONVOY_OP_NORM_GRADIENT: return infer_training(given);
    case CONVOY_OP_ACTIVATION_GRADIENT: return need_shapes(given, 1, 1, *given.result);
    default: return CONVOY_OK;
    }
}

convoy_status shape_infer(const convoy_node *node, const struct extents *shapes, struct extents *result) {
    *result = shapes[node->inputs[0]];
    const convoy_status status = apply_rule((struct inference){node, shapes, result});
    struct extents nonempty = *result;
    for (int a = 0; a < result->rank; a++) nonempty.of[a] = max64(result->of[a], 1);
    if (status != CONVOY_OK || extents_count(&nonempty) <= MAX_ELEMENTS) return status;
    return FAIL(CONVOY_INVALID, "the shape %s overflows the limit of 2^48 elements", TEXT(result));
}
