#include "onnx/regions.h"

#include "onnx/patterns.h"
#include "onnx/translate.h"

/* What the cut knows of a node. */
struct place {
    int depth;  /* the most times that a path to it goes from a node that is taken to one that is left */
    int leader; /* of its group, by way of other nodes */
    bool has_convolution; /* of a leader: whether its group has */
    int region;           /* likewise */
    int readers_region;   /* of all that read it, if that is one; 0 before the first, and SEVERAL otherwise */
};

enum { SEVERAL = -1 };

bool onnx_is_convolution(const struct onnx_node *node) {
    return onnx_is(node, "Conv") || onnx_is(node, "ConvTranspose") || onnx_is(node, "ConvInteger") ||
           onnx_is(node, "QLinearConv");
}

/* Null if there is none. */
static struct onnx_node *producer_of(const struct onnx_node *node, int index) {
    return onnx_input(node, index) ? node->inputs[index]->producer : NULL;
}

static bool is_dead(const struct onnx_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && (node->outputs[i]->uses > 0 || node->outputs[i]->is_output)) return false;
    return true;
}

/* The runtime makes one 8-bit operator of a node with the ways into it and out of it, if it has all three. */
static void leave_with_their_nodes(struct onnx_model *model) {
    for (struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        struct onnx_node *first = producer_of(node, 0);
        if (!node->reason && onnx_is(node, "QuantizeLinear") && first && first->reason &&
            onnx_is(producer_of(first, 0), "DequantizeLinear"))
            node->reason = "it belongs to a node that is left";
        for (int i = 0; node->reason && i < node->input_count; i++)
            if (onnx_is(producer_of(node, i), "DequantizeLinear") && !producer_of(node, i)->reason)
                producer_of(node, i)->reason = "it belongs to a node that is left";
    }
}

static int leader_of(struct place *places, int n) {
    while (places[n].leader != n) n = places[n].leader = places[places[n].leader].leader;
    return n;
}

/* A path through a node that is left leads deeper, so neighbours of one depth can share a region. */
static void group_nodes(const struct onnx_model *model, struct place *places) {
    for (int n = 0; n < model->node_count; n++) {
        const struct onnx_node *node = &model->nodes[n];
        struct place *place = &places[n];
        *place = (struct place){.leader = n, !node->reason && onnx_is_convolution(node)};
        for (int i = 0; i < node->input_count; i++) {
            const struct onnx_node *producer = producer_of(node, i);
            const int depth =
                producer ? places[producer - model->nodes].depth + (node->reason && !producer->reason) : 0;
            if (depth > place->depth) place->depth = depth;
        }
        for (int i = 0; i < node->input_count && !node->reason && !node->whole; i++) {
            const struct onnx_node *producer = producer_of(node, i);
            if (!producer || producer->reason || places[producer - model->nodes].depth != place->depth)
                continue;
            struct place *leader = &places[leader_of(places, (int)(producer - model->nodes))];
            place->has_convolution |= leader->has_convolution;
            leader->leader = n;
        }
    }
}

/* From the end, so that a node that would be left, or would pass floats on in place of bytes, can join the
 * region of its readers. A group's leader is its last node. */
static void number_regions(struct onnx_model *model, struct place *places) {
    for (int n = model->node_count - 1; n >= 0; n--) {
        struct onnx_node *node = &model->nodes[n];
        const int leader = leader_of(places, n);
        if (node->whole) {
            node->region = node->whole->region;
            node->reason = node->whole->reason;
            continue;
        }
        if (places[leader].has_convolution) {
            if (leader == n) places[n].region = ++model->region_count;
            node->region = places[leader].region;
        }
        const bool may_sink = !node->region || onnx_is(node, "DequantizeLinear");
        if (!node->reason && may_sink && places[n].readers_region > 0)
            node->region = places[n].readers_region;
        if (!node->reason && !node->region)
            node->reason = "no convolution is among the nodes that it could join";
        for (int i = 0; i < node->input_count; i++) {
            if (!producer_of(node, i)) continue;
            int *region = &places[producer_of(node, i) - model->nodes].readers_region;
            *region = node->region && (!*region || *region == node->region) ? node->region : SEVERAL;
        }
    }
    for (struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (node->region) node->region = model->region_count + 1 - node->region;
}

void onnx_cut_regions(convoy_context *context, struct onnx_model *model) {
    for (struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (!node->reason && is_dead(node)) node->reason = "nothing reads its results";
    onnx_join_patterns(model);
    onnx_try_nodes(context, model);
    leave_with_their_nodes(model);
    struct place *places = onnx_allocate(model, (size_t)model->node_count, sizeof *places);
    if (model->is_exhausted) return;
    group_nodes(model, places);
    number_regions(model, places);
}
