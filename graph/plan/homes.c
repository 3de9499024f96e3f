/* Gives the parts of concatenations their places in them. The last concatenation chooses first, so that one
 * which grows by a part at a time, as DenseNet's does, is only ever a view of the last. */
#include "graph/plan/planner.h"

enum { MOST_DEPTH = 128 }; /* of homes within homes, each of which takes some stack to find */

static bool is_computed(const struct graph_value *value) {
    const int32_t operation = value->node->operation;
    return !value->constant && operation != CONVOY_OP_INPUT && operation != CONVOY_OP_SLICE &&
           operation != CONVOY_OP_TRANSPOSE;
}

/* How many parts, from one on, are the slices that another node was split into. 0 if they are not. */
static int count_pieces(const struct planner *planner, const convoy_node *node, int first, int axis) {
    const int32_t whole = node_input(planner->values[node->inputs[first]].node, 0);
    const struct extents *shape = &planner->shapes[whole];
    int64_t covered = 0;
    for (int i = first; i < node->input_count; i++) {
        const struct graph_value *piece = &planner->values[node->inputs[i]];
        const convoy_node *slice = piece->node;
        if (piece->constant || slice->operation != CONVOY_OP_SLICE || slice->inputs[0] != whole ||
            slice->step > 1 || node_axis(slice, shape->rank) != axis || slice_first(slice, shape) != covered)
            return 0;
        covered += planner->shapes[node->inputs[i]].of[axis];
        if (covered == shape->of[axis]) return i + 1 - first;
    }
    return 0;
}

static void house_parts(struct planner *planner, int32_t n, const convoy_node *node) {
    const int axis = node_axis(node, planner->shapes[n].rank);
    int64_t at = 0;
    for (int i = 0; i < node->input_count;) {
        const int pieces = count_pieces(planner, node, i, axis);
        const int32_t part = pieces ? planner->values[node->inputs[i]].node->inputs[0] : node->inputs[i];
        struct graph_value *value = &planner->values[part];
        if (is_computed(value) && !value->home && !value->output &&
            planner->values[n].home_depth < MOST_DEPTH) {
            value->home = n;
            value->home_at = at;
            value->home_depth = planner->values[n].home_depth + 1;
        }
        at += planner->shapes[part].of[axis];
        i += pieces ? pieces : 1;
    }
}

void planner_find_homes(struct planner *planner) {
    for (int32_t n = planner->last; n > 0; n--) {
        const struct graph_value *value = &planner->values[n];
        if (value->node->operation == CONVOY_OP_CONCATENATE && !value->constant &&
            (value->readers || value->output))
            house_parts(planner, n, value->node);
    }
}
