/* Which nodes the outputs need, their shapes, and simpler nodes that give the same results. */
#include <math.h>

#include "base/memory.h"
#include "graph/plan/planner.h"

struct simplified {
    convoy_node node;
    int32_t inputs[3];
};

/* Only a shape is needed of what is not `read`, so that may be needed with no reader. */
static void count_readers(struct planner *planner) {
    for (int32_t n = 1; n <= planner->last; n++) planner->values[n].readers = 0;
    for (int32_t n = planner->last; n > 0; n--) {
        const struct graph_value *value = &planner->values[n];
        for (int i = 0; value->is_needed && !value->constant && i < value->node->input_count; i++) {
            struct graph_value *input = &planner->values[value->node->inputs[i]];
            input->is_needed = true;
            input->readers += node_reads(value->node, i) && (value->readers > 0 || value->output);
        }
    }
}

static void infer_shapes(struct planner *planner) {
    for (int32_t n = 1, input = 0; n <= planner->last && planner->status == CONVOY_OK; n++) {
        const struct graph_value *value = &planner->values[n];
        if (value->node->operation == CONVOY_OP_INPUT)
            planner->shapes[n] = planner->plan->inputs[input++].extents;
        else if (value->constant)
            planner->shapes[n] = value->constant->extents;
        else if (value->is_needed)
            planner_note(planner, n, shape_infer(value->node, planner->shapes, &planner->shapes[n]));
    }
}

/* A copy of the node to change, with another first input. Null if memory ran out. */
static convoy_node *replace(struct planner *planner, int32_t n, int32_t x, int input_count) {
    struct graph_value *value = &planner->values[n];
    struct simplified *copy = value->simplified = memory_allocate(1, sizeof *copy);
    if (!copy) {
        planner_note(planner, n, CONVOY_OUT_OF_MEMORY);
        return NULL;
    }
    *copy = (struct simplified){*value->node, {x, node_input(value->node, 1), node_input(value->node, 2)}};
    copy->node.inputs = copy->inputs;
    copy->node.input_count = input_count;
    value->node = &copy->node;
    return &copy->node;
}

static void replace_by_activation(struct planner *planner, int32_t n, int32_t x,
                                  enum convoy_activation activation) {
    convoy_node *node = replace(planner, n, x, 1);
    if (!node) return;
    node->operation = CONVOY_OP_ACTIVATION;
    node->activation = (int32_t)activation;
    node->alpha = 0;
}

/* x times a gate of x. */
static void simplify_product(struct planner *planner, int32_t n, const convoy_node *node) {
    for (int side = 0; side < 2; side++) {
        const int32_t x = node->inputs[side];
        const struct graph_value *other = &planner->values[node->inputs[!side]];
        const convoy_node *gate = other->node;
        const bool is_hard =
            gate->operation == CONVOY_OP_HARD_SIGMOID && (float)gate->alpha == 1.0F / 6 && gate->beta == 0.5;
        if ((gate->operation == CONVOY_OP_SIGMOID || is_hard) && gate->inputs[0] == x &&
            other->readers == 1 && !other->output) {
            replace_by_activation(planner, n, x, is_hard ? CONVOY_HARD_SWISH : CONVOY_SILU);
            return;
        }
    }
}

/* Zeros around x become the layer's own padding, unless a weight would make NaN of them. */
static void simplify_convolution(struct planner *planner, int32_t n, const convoy_node *node) {
    const convoy_node *pad = planner->values[node->inputs[0]].node;
    struct constant *filter = planner->values[node->inputs[1]].constant;
    if (pad->operation != CONVOY_OP_PAD || pad->mode != CONVOY_PAD_CONSTANT || pad->alpha != 0 ||
        node->transposed || node->mode != CONVOY_PADDING_GIVEN || planner->values[node->inputs[0]].constant ||
        planner->values[pad->inputs[0]].node->dtype != pad->dtype)
        return;
    for (int a = 0; a < pad->rank; a++)
        if (pad->pad_begin[a] < 0 || pad->pad_end[a] < 0) return;
    convoy_node *joined =
        filter && constant_is_finite(filter) ? replace(planner, n, pad->inputs[0], 3) : NULL;
    for (int a = 0; joined && a < pad->rank; a++) {
        joined->pad_begin[a] += pad->pad_begin[a];
        joined->pad_end[a] += pad->pad_end[a];
    }
}

static void simplify(struct planner *planner, int32_t n, const convoy_node *node) {
    if (node->operation == CONVOY_OP_MULTIPLY) simplify_product(planner, n, node);
    if (node->operation == CONVOY_OP_CONVOLUTION) simplify_convolution(planner, n, node);
    if (node->operation == CONVOY_OP_CLIP && node->alpha == 0 && (node->beta == 6 || node->beta == INFINITY))
        replace_by_activation(planner, n, node->inputs[0], node->beta == 6 ? CONVOY_RELU6 : CONVOY_RELU);
}

void planner_survey(struct planner *planner) {
    for (int i = planner->request->output_count - 1; i >= 0; i--) {
        struct graph_value *value = &planner->values[planner->request->outputs[i]];
        value->is_needed = true;
        value->output = i + 1;
    }
    count_readers(planner);
    infer_shapes(planner);
    for (int32_t n = 1; n <= planner->last && planner->status == CONVOY_OK; n++)
        if (planner->values[n].is_needed && !planner->values[n].constant)
            simplify(planner, n, planner->values[n].node);
    count_readers(planner);
}
