#include "test/kernels/epilogues.h"

#include "problem/activation.h"

/* Of a smooth activation in f32, relative to its argument. */
#define ACTIVATION_ERROR 1e-6

/* No activation is steeper. */
#define STEEPEST 1.5

/* Null, or a row of multiples of `unit`, up to `most` of them. */
static struct array *draw_row(const char *name, enum convoy_dtype type, int64_t columns, int64_t most,
                              double unit) {
    if (one_in(2)) return NULL;
    describe(", %s", name);
    struct array *row = blank(name, type, columns);
    for (int64_t c = 0; c < columns; c++) put(row, c, (double)draw(-most, most) * unit);
    return row;
}

static struct drawn_epilogue draw_parts(enum convoy_dtype type, int64_t columns, enum convoy_activation last,
                                        double scale_unit) {
    struct drawn_epilogue drawn = {.scale = draw_row("the scale", type, columns, 3, scale_unit)};
    drawn.bias = draw_row("the bias", type, columns, 40, 0.25);
    /* The first three are applied in registers, and so have most of the code. */
    drawn.activation = (enum convoy_activation)draw(CONVOY_IDENTITY, one_in(2) ? last : CONVOY_RELU6);
    describe(", %s", activation_names[drawn.activation].name);
    return drawn;
}

struct drawn_epilogue draw_epilogue(enum convoy_dtype type, int64_t columns, enum convoy_activation last) {
    return draw_parts(type, columns, last, 0.125);
}

struct array *draw_addend(struct array *results) {
    if (one_in(2)) return NULL;
    const bool is_in_place = one_in(2);
    describe(is_in_place ? ", an addend in place" : ", an addend");
    return is_in_place ? results : blank("the addend", results->type, results->count);
}

struct epilogue epilogue_of(const struct drawn_epilogue *drawn) {
    return (struct epilogue){data_of(drawn->scale), data_of(drawn->bias), data_of(drawn->addend),
                             drawn->activation, SLOPE};
}

static struct interval result_of(const struct drawn_epilogue *drawn, int64_t column, double sum,
                                 double addend, double error) {
    const double scale = value_or(drawn->scale, column, 1);
    const double value = sum * scale + value_or(drawn->bias, column, 0) + addend;
    error *= fabs(scale);
    if (drawn->activation > CONVOY_LEAKY_RELU) error = STEEPEST * error + ACTIVATION_ERROR * fabs(value);
    return around(activation_apply(drawn->activation, SLOPE, value), error);
}

struct interval epilogue_result(const struct drawn_epilogue *drawn, int64_t column, int64_t at, double sum,
                                double error) {
    return result_of(drawn, column, sum, value_or(drawn->addend, at, 0), error);
}

struct drawn_requantize draw_requantize(enum convoy_dtype out_type, int64_t columns,
                                        enum convoy_activation last) {
    struct drawn_requantize drawn = {.out_type = out_type};
    if (dtype_is_byte(out_type)) drawn.zero = (int32_t)draw_element(out_type);
    describe(", to type %d with zero %d", out_type, drawn.zero);
    drawn.epilogue = draw_parts(CONVOY_F32, columns, last, ldexp(1, (int)draw(-12, -8)));
    drawn.integer_bias = draw_row("the integer bias", CONVOY_I32, columns, 10000, 1);
    return drawn;
}

struct requantize requantize_of(const struct drawn_requantize *drawn) {
    struct requantize requantize = {.integer_bias = data_of(drawn->integer_bias),
                                    .epilogue = epilogue_of(&drawn->epilogue),
                                    .residual = data_of(drawn->epilogue.addend),
                                    .out_type = drawn->out_type,
                                    .zero = drawn->zero};
    requantize.epilogue.addend = NULL;
    return requantize;
}

struct interval requantize_result(const struct drawn_requantize *drawn, int64_t column, int64_t at,
                                  double sum) {
    const double residual = value_or(drawn->epilogue.addend, at, drawn->zero) - drawn->zero;
    const struct interval value =
        result_of(&drawn->epilogue, column, sum + value_or(drawn->integer_bias, column, 0), residual, 0);
    if (drawn->out_type == CONVOY_F32) return value;
    return (struct interval){rint(value.low) + drawn->zero, rint(value.high) + drawn->zero};
}
