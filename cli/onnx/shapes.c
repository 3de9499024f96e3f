#include "cli/onnx/shapes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

convoy_status option_shape(const struct option_row *row, const char *text, void *field) {
    struct given_shapes *given = field;
    if (given->count == MOST_GIVEN_SHAPES)
        return FAIL(CONVOY_INVALID, "%s can be given %d times", row->name, MOST_GIVEN_SHAPES);
    const char *sign = strrchr(text, '=');
    struct given_shape *item = &given->items[given->count];
    *item = (struct given_shape){text, .name_length = sign ? (int)(sign - text) : 0};
    char *end = (char *)sign;
    while (end && *end && strchr(item->shape.rank ? "xX," : "=", *end) && isdigit((unsigned char)end[1]) &&
           item->shape.rank < ONNX_MOST_AXES)
        item->shape.of[item->shape.rank++] = strtoll(end + 1, &end, 10);
    if (!item->name_length || !end || *end || onnx_count(&item->shape) > INT64_C(1) << 48)
        return FAIL(CONVOY_INVALID,
                    "%s is \"%.100s\", but must be like images=1x3x224x224, with at most 2^48 elements",
                    row->name, text);
    for (const struct given_shape *other = given->items; other < item; other++)
        if (other->name_length == item->name_length &&
            memcmp(other->name, text, (size_t)item->name_length) == 0)
            return FAIL(CONVOY_INVALID, "%s is given twice for \"%.*s\"", row->name, item->name_length, text);
    given->count++;
    return CONVOY_OK;
}

struct phrase shape_text(const struct onnx_shape *shape) {
    struct phrase text = phrase_of("%s", shape->rank < 0 ? "?x?" : "");
    for (int a = 0; a < shape->rank && a < ONNX_MOST_AXES; a++) {
        phrase_append(&text, "%s", a ? "x" : "");
        if (shape->of[a] < 0)
            phrase_append(&text, "?");
        else
            phrase_append(&text, "%" PRId64, shape->of[a]);
    }
    return text;
}

static bool agrees(const struct onnx_shape *known, const struct onnx_shape *given) {
    for (int a = 0; a < given->rank && known->rank == given->rank; a++)
        if (known->of[a] >= 0 && known->of[a] != given->of[a]) return false;
    return known->rank < 0 || known->rank == given->rank;
}

convoy_status given_shapes_apply(struct given_shapes *given, struct onnx_value *value) {
    for (struct given_shape *item = given->items; item < given->items + given->count; item++) {
        if (strncmp(value->name, item->name, (size_t)item->name_length) != 0 ||
            value->name[item->name_length])
            continue;
        item->is_used = true;
        if (!agrees(&value->shape, &item->shape))
            return FAIL(CONVOY_INVALID, "--shape gives \"%.100s\" as %s, but the model has %s", value->name,
                        shape_text(&item->shape).text, shape_text(&value->shape).text);
        value->shape = item->shape;
    }
    return CONVOY_OK;
}
