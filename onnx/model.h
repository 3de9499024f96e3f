/* An ONNX graph, as ONNX Runtime shows it or as a file holds it. */
#ifndef CONVOY_ONNX_MODEL_H
#define CONVOY_ONNX_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ONNX's own numbers. */
enum onnx_type {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_BFLOAT16 = 16
};

enum { ONNX_UNKNOWN = -1, ONNX_MOST_AXES = 12 };

/* The rank may be unknown, and so may each extent. Axes past the limit have no extents. */
struct onnx_shape {
    int rank;
    int64_t of[ONNX_MOST_AXES];
};

struct onnx_value {
    const char *name;
    int index;
    int32_t type; /* 0 if it is unknown, or no tensor */
    struct onnx_shape shape;
    const void *constant; /* its elements, if they never change and have one of the types above */
    bool is_output;       /* of the graph */
    bool may_vary;        /* its shape, whatever is declared: inputs are often made dynamic afterwards */
    struct onnx_node *producer;
    int uses; /* as an input of a node */
};

/* One of a type that Convoy never reads has only its name. */
struct onnx_attribute {
    const char *name, *text;
    const int64_t *integers;
    int count;
    float number;
};

struct onnx_node {
    const char *name;
    const char *type; /* with its domain before it, as in "com.microsoft.QLinearAdd", unless that is ONNX's */
    int version;
    struct onnx_value **inputs,
        **outputs; /* one that is left out is null; what a subgraph reads is an input */
    struct onnx_attribute *attributes;
    int input_count, output_count, attribute_count;

    struct onnx_node *whole; /* that has come to stand for a pattern which this one is a part of */
    int region;              /* counted from 1; 0 if it is left to the runtime */
    const char *reason;      /* why it is left */
};

/* It starts from zeros, and owns all that onnx_allocate gives. */
struct onnx_model {
    struct onnx_node *nodes; /* each after those whose results it reads */
    int node_count, value_count, region_count;
    bool is_exhausted; /* an allocation has failed */
    void *names;
    union onnx_block *blocks;
};

/* These give null, and mark the model, if memory runs out. The first gives zeros. */
void *onnx_allocate(struct onnx_model *model, size_t count, size_t size);
void *onnx_copy(struct onnx_model *model, const void *bytes, size_t size);
__attribute__((format(printf, 2, 3))) const char *onnx_format(struct onnx_model *model, const char *format,
                                                              ...);

/* Leaves zeros. */
void onnx_model_close(struct onnx_model *model);

/* Null if there is none. */
struct onnx_value *onnx_find_value(const struct onnx_model *model, const char *name);

/* Adds it if it is new. Null if the name is empty, or if memory ran out. */
struct onnx_value *onnx_value_named(struct onnx_model *model, const char *name);

/* Sets a node's name and type, and makes room for the rest, whose counts it has. False if memory ran out. */
bool onnx_node_open(struct onnx_model *model, struct onnx_node *node, const char *name, const char *domain,
                    const char *type);

/* Gives each value its producer and its uses, and finds those that may vary. */
void onnx_model_link(struct onnx_model *model);

/* ---- Reading ---- */

static inline struct onnx_value *onnx_input(const struct onnx_node *node, int index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline struct onnx_value *onnx_output(const struct onnx_node *node, int index) {
    return index < node->output_count ? node->outputs[index] : NULL;
}

/* Null is no node of any type. */
bool onnx_is(const struct onnx_node *node, const char *type);

/* Null if the node lacks it. */
const struct onnx_attribute *onnx_attribute(const struct onnx_node *node, const char *name);

int64_t onnx_integer(const struct onnx_node *node, const char *name, int64_t otherwise);
double onnx_number(const struct onnx_node *node, const char *name, double otherwise);
const char *onnx_text(const struct onnx_node *node, const char *name, const char *otherwise);

/* 0 for a type that is not listed above. */
size_t onnx_type_size(int32_t type);

/* Of its elements: ONNX_UNKNOWN unless all of the shape is known. It sticks at INT64_MAX. */
int64_t onnx_count(const struct onnx_shape *shape);

/* An element of a constant. */
double onnx_element(const struct onnx_value *value, int64_t index);

/* Null is none. */
static inline bool onnx_is_scalar(const struct onnx_value *value) {
    return value && value->constant && value->shape.rank <= 1 && onnx_count(&value->shape) == 1;
}

struct onnx_list {
    int count; /* 0 if it is left out, and ONNX_UNKNOWN if it is no constant or is too long */
    int64_t of[2 * ONNX_MOST_AXES];
};

/* A node's attribute of that name, or else that input. Either may be absent: null, or -1. */
struct onnx_list onnx_list(const struct onnx_node *node, const char *attribute, int input);

#endif
