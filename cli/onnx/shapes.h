/* The shapes that the user gives for a model's tensors, by --shape. */
#ifndef CONVOY_CLI_ONNX_SHAPES_H
#define CONVOY_CLI_ONNX_SHAPES_H

#include "frontend/arguments.h"
#include "frontend/text.h"
#include "onnx/model.h"

enum { MOST_GIVEN_SHAPES = 64 };

struct given_shapes {
    struct given_shape {
        const char *name; /* it ends at its last equals sign */
        int name_length;
        struct onnx_shape shape;
        bool is_used;
    } items[MOST_GIVEN_SHAPES];
    int count;
};

/* Adds one, such as "images=1x3x224x224". */
convoy_status option_shape(const struct option_row *row, const char *text, void *field);

/* Gives a value its shape, if there is one for it. That must agree with what is known. */
convoy_status given_shapes_apply(struct given_shapes *given, struct onnx_value *value);

/* As the option takes it, with a question mark for each extent that is not known. */
struct phrase shape_text(const struct onnx_shape *shape);

#endif
