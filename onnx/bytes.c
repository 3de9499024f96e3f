/* The runtime's 8-bit kernels are faster than Convoy's, in part since they let sums saturate. But it has none
 * for ConvInteger, and on x86 none for signed images. It makes those unsigned where a single node reads them,
 * and otherwise computes in f32. */
#include "onnx/bytes.h"

#include "onnx/regions.h"

#ifdef __x86_64__
enum { HAS_SIGNED_KERNELS = false };
#else
enum { HAS_SIGNED_KERNELS = true };
#endif

/* The integers that an input is made of, or null. */
static const struct onnx_value *integers_of(const struct onnx_node *node, int index) {
    const struct onnx_value *value = onnx_input(node, index);
    return value && onnx_is(value->producer, "DequantizeLinear") ? onnx_input(value->producer, 0) : NULL;
}

static bool is_in_bytes(const struct onnx_node *node) {
    const bool is_layer = onnx_is(node, "Conv") || onnx_is(node, "Gemm") || onnx_is(node, "MatMul");
    return onnx_is(node, "QLinearConv") || (is_layer && integers_of(node, 0) && integers_of(node, 1));
}

static bool stays_signed(const struct onnx_value *integers) {
    return !HAS_SIGNED_KERNELS && integers && integers->type == ONNX_INT8 && integers->uses > 1;
}

/* Of the convolutions, that is. From a third on, Convoy is the faster on the whole. Taking only those would
 * lose more at the regions' borders. */
static bool are_many_in_floats(const struct onnx_model *model) {
    int all = 0, in_floats = 0;
    for (const struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        const struct onnx_value *x = onnx_input(node, 0);
        const struct onnx_node *before = x ? x->producer : NULL;
        all += onnx_is_convolution(node) && is_in_bytes(node);
        in_floats += onnx_is(node, "Conv") && is_in_bytes(node) && stays_signed(integers_of(node, 0));
        in_floats += onnx_is(node, "QuantizeLinear") && before && onnx_is(before, "Conv") &&
                     is_in_bytes(before) && stays_signed(onnx_output(node, 0)) &&
                     !stays_signed(integers_of(before, 0));
    }
    return 3 * in_floats >= all;
}

void onnx_leave_bytes(struct onnx_model *model, enum convoy_switch takes) {
    if (takes == CONVOY_ON || (takes != CONVOY_OFF && are_many_in_floats(model))) return;
    for (struct onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (!node->reason && (is_in_bytes(node) || (takes == CONVOY_OFF && onnx_is(node, "ConvInteger"))))
            node->reason = takes == CONVOY_OFF ? "the option quantized is off"
                                               : "the runtime's 8-bit kernels are faster";
}
