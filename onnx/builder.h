/* Adds the nodes of a graph for one ONNX node after another.
 *
 * The first failure stays in the builder, and nothing is added after it, so an operator need not look. */
#ifndef CONVOY_ONNX_BUILDER_H
#define CONVOY_ONNX_BUILDER_H

#include "onnx/translate.h"

/* What stands for a value in the graph. With a scale it is (node - zero) * scale, which is computed only for
 * a reader that cannot use the integers. */
struct tensor {
    int32_t number, dtype;
    const struct onnx_value *scale, *zero; /* constants; the zero point is optional */
    int axis, rank;                        /* along which they vary, unless they are scalars */
};

struct builder {
    convoy_graph *graph;
    struct tensor *tensors; /* by the index of their value */
    bool is_trial;          /* all that a node reads becomes an input, so that no weight is copied */
    const struct onnx_node *node;
    convoy_status status;
    char reason[ONNX_REASON_CAPACITY];
};

/* Leaves the node to the runtime unless the condition holds. Returns whether all has gone well. */
__attribute__((format(printf, 3, 4))) bool require(struct builder *builder, bool condition,
                                                   const char *format, ...);

/* ---- Reading ---- */

/* A value that has no tensor yet becomes a constant, or else an input. Null gives zeros. */
struct tensor tensor_of(struct builder *builder, const struct onnx_value *value);

/* The node that has a tensor's values. */
int32_t node_for(struct builder *builder, struct tensor tensor);

/* Likewise for an input of the current node; 0 if that is left out. */
int32_t input(struct builder *builder, int index);

/* Of an input of the current node, which it requires to be known. */
int known_rank(struct builder *builder, int index);

/* Likewise for an extent. It gives 1 otherwise. */
int64_t known_extent(struct builder *builder, int index, int axis);

/* Whether an input's declared shape may decide a result. Only a trial sees enough of the model to doubt it.
 */
static inline bool is_certain(const struct builder *builder, int index) {
    return !builder->is_trial || !builder->node->inputs[index]->may_vary;
}

/* As known_extent, where a wrong one would not fail but give another result. */
int64_t certain_extent(struct builder *builder, int index, int axis);

/* As onnx_list gives it, but required to be known. */
struct onnx_list known_list(struct builder *builder, const char *attribute, int input);

/* An input that must be a constant scalar, or left out. */
double known_number(struct builder *builder, int index, double otherwise);

/* Counted from the start. */
int checked_axis(struct builder *builder, int64_t axis, int rank);

/* ---- Writing ---- */

/* Gives its number. Without a dtype, it has that of the current node's result. */
int32_t add_node(struct builder *builder, convoy_node node, const int32_t *inputs, int count);

#define ADD_NODE(builder, node, ...) \
    add_node(builder, node, (const int32_t[]){__VA_ARGS__}, \
             sizeof(const int32_t[]){__VA_ARGS__} / sizeof(int32_t))

#define NODE(name, ...) ((convoy_node){.operation = CONVOY_OP_##name, __VA_ARGS__})

/* `count` values in f32, with so many axes of 1 after them; or with a count of 1, a scalar. */
int32_t add_floats(struct builder *builder, const float *values, int64_t count, int axes_after);

static inline int32_t add_number(struct builder *builder, double number) {
    return add_floats(builder, &(float){(float)number}, 1, 0);
}

/* Zeroed room, for the caller to free. Null after any failure. */
void *room_for(struct builder *builder, int64_t count, size_t size);

/* Sets a result of the current node. */
void give_tensor(struct builder *builder, int index, struct tensor tensor);
void give(struct builder *builder, int32_t number);

#endif
