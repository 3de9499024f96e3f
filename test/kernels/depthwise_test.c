/* `depthwise` and `depthwise_gradient`, against kernels/cpu/kernels.h. */
#include "test/kernels/epilogues.h"

enum { MAX_LINES = 3, MOST_OUTPUTS = 29 /* past two long strips */ };

struct operands {
    struct depthwise_row row;
    struct array *x, *w;
};

static int64_t packed_at(const struct depthwise_row *row, int64_t step, int64_t channel) {
    return channel / kernels->lanes * row->panel_stride + step * kernels->lanes + channel % kernels->lanes;
}

/* Most rows have no more than the usual padding, for which there are kernels of their own. */
static int64_t draw_padding(int64_t taps) { return one_in(6) ? draw(-2, taps + 8) : draw(0, taps / 2); }

/* Completes a row that has its type, taps, stride, outputs and channels, but for y. The filter has NaN
 * past its last channel, unless it is a result. */
static struct operands make_operands(struct depthwise_row row, bool is_gradient) {
    row.first = -draw_padding(row.taps);
    row.width = max64(row.first + (row.outputs - 1) * row.stride + row.taps - draw_padding(row.taps), 1);
    row.line_count = one_in(16) ? 0 : draw(1, MAX_LINES);
    describe("type %d, %d lines of %d taps, stride %d, %d outputs from column %d of %d, %d channels",
             row.type, (int)row.line_count, (int)row.taps, (int)row.stride, (int)row.outputs, (int)row.first,
             (int)row.width, (int)row.channels);
    row.x_zero = dtype_is_byte(row.type) ? (int32_t)draw_element(row.type) : 0;
    row.x_step = draw_step(row.channels);
    row.y_step = draw_step(row.channels);
    row.readahead = draw_readahead();

    const int64_t line_step = draw_step(row.width) * row.x_step;
    const int64_t w_step = draw_step(row.taps);
    const int64_t panel = extent(row.line_count, row.taps, w_step) * kernels->lanes;
    const int64_t panels = ceil_div(row.channels, kernels->lanes);
    row.panel_stride = draw_step(panel);
    struct array *x =
        blank("x", row.type, extent(row.line_count, extent(row.width, row.channels, row.x_step), line_step));
    struct array *w = blank("W", CONVOY_F32, extent(panels, panel, row.panel_stride));
    struct tap lines[MAX_LINES] = {0};
    for (int64_t l = 0; l < row.line_count; l++) {
        lines[l] = (struct tap){l * line_step, (row.line_count - 1 - l) * w_step};
        for (int64_t column = 0; column < row.width; column++)
            fill(x, lines[l].x + column * row.x_step, row.channels);
        for (int64_t t = 0; t < row.taps; t++)
            for (int64_t c = 0; c < (is_gradient ? panels * kernels->lanes : row.channels); c++)
                put(w, packed_at(&row, lines[l].w + t, c),
                    draw_element(dtype_is_byte(row.type) ? CONVOY_I8 : CONVOY_F32));
    }
    row.lines = constant("the lines", lines, (size_t)row.line_count * sizeof *lines);
    row.x = x->data;
    return (struct operands){row, x, w};
}

static double input(const struct operands *operands, int64_t line, int64_t tap, int64_t output,
                    int64_t channel) {
    const struct depthwise_row *row = &operands->row;
    const int64_t column = row->first + output * row->stride + tap;
    if (column < 0 || column >= row->width) return 0;
    return operands->x->values[row->lines[line].x + column * row->x_step + channel] - row->x_zero;
}

static double output_sum(const struct operands *operands, int64_t output, int64_t channel) {
    const struct depthwise_row *row = &operands->row;
    double sum = 0;
    for (int64_t l = 0; l < row->line_count; l++) {
        const double *w = operands->w->values + packed_at(row, row->lines[l].w, channel);
        for (int64_t t = 0; t < row->taps; t++)
            sum += input(operands, l, t, output, channel) * w[t * kernels->lanes];
    }
    return sum;
}

static void check_forward(struct depthwise_row shape) {
    struct operands operands = make_operands(shape, false);
    struct depthwise_row *row = &operands.row;
    const bool takes_bytes = dtype_is_byte(row->type);
    struct drawn_epilogue epilogue = {0};
    struct drawn_requantize rounding = {.out_type = CONVOY_I32};
    if (takes_bytes && one_in(2)) rounding = draw_plain_requantize(row->channels);
    const struct requantize requantize = requantize_of(&rounding);
    if (rounding.out_type != CONVOY_I32) row->requantize = &requantize;
    struct array *y = blank("y", takes_bytes ? rounding.out_type : row->type,
                            extent(row->outputs, row->channels, row->y_step));
    if (!takes_bytes) {
        epilogue = draw_epilogue(CONVOY_F32, row->channels, CONVOY_HARD_SWISH);
        row->epilogue = epilogue_of(&epilogue);
        epilogue.addend = draw_addend(y);
        row->residual = data_of(epilogue.addend);
    }
    for (int64_t o = 0; epilogue.addend && o < row->outputs; o++)
        fill(epilogue.addend, o * row->y_step, row->channels);
    row->factors = operands.w->data;
    row->out = y->data;
    kernels->depthwise(row);
    for (int64_t o = 0; o < row->outputs; o++)
        for (int64_t c = 0, at = o * row->y_step; c < row->channels; c++, at++) {
            const double sum = output_sum(&operands, o, c);
            expect_within(y, at,
                          takes_bytes ? requantize_result(&rounding, c, at, sum)
                                      : epilogue_result(&epilogue, c, at, sum, 0));
        }
    end_case();
}

static void check_gradient(struct depthwise_row shape) {
    struct operands operands = make_operands(shape, true);
    struct depthwise_row *row = &operands.row;
    const struct array *y = noise("y", row->type, row->outputs, row->channels, row->y_step);
    row->factors = y->data;
    row->out = operands.w->data;
    kernels->depthwise_gradient(row);
    for (int64_t l = 0; l < row->line_count; l++)
        for (int64_t t = 0; t < row->taps; t++)
            for (int64_t c = 0; c < row->channels; c++) {
                const int64_t at = packed_at(row, row->lines[l].w + t, c);
                double sum = operands.w->values[at];
                for (int64_t o = 0; o < row->outputs; o++)
                    sum += input(&operands, l, t, o, c) * y->values[o * row->y_step + c];
                expect(operands.w, at, sum);
            }
    end_case();
}

/* Filters that have kernels of their own get every count of outputs, and the others every third. */
static void check_shapes(void (*check)(struct depthwise_row shape), enum convoy_dtype type) {
    static const int64_t taps[] = {1, 2, 3, 4, 5, 6, 7, 8, 15};
    for (size_t i = 0; i < COUNT_OF(taps); i++)
        for (int64_t stride = 1; stride <= 2; stride++) {
            const int64_t every = taps[i] <= 3 || (type == CONVOY_F32 && taps[i] <= 7) ? 1 : 3;
            for (int64_t outputs = draw(1, every); outputs <= MOST_OUTPUTS; outputs += every)
                check((struct depthwise_row){.type = type,
                                             .taps = taps[i],
                                             .stride = stride,
                                             .outputs = outputs,
                                             .channels = draw(kernels->lanes, past_two_vectors())});
        }
    for (int64_t channels = 1; channels <= past_two_vectors(); channels++)
        check((struct depthwise_row){.type = type,
                                     .taps = 3,
                                     .stride = draw(1, 2),
                                     .outputs = draw(1, MOST_OUTPUTS),
                                     .channels = channels});
}

static void rows_of_every_length_are_right(void **state) {
    (void)state;
    static const enum convoy_dtype types[] = {CONVOY_F32, CONVOY_F16, CONVOY_BF16, CONVOY_U8, CONVOY_I8};
    for (size_t i = 0; i < COUNT_OF(types); i++) check_shapes(check_forward, types[i]);
}

static void rows_of_every_length_add_to_the_gradient(void **state) {
    (void)state;
    static const enum convoy_dtype types[] = {CONVOY_F32, CONVOY_F16, CONVOY_BF16};
    for (size_t i = 0; i < COUNT_OF(types); i++) check_shapes(check_gradient, types[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KERNEL_TEST(rows_of_every_length_are_right),
        KERNEL_TEST(rows_of_every_length_add_to_the_gradient),
    };
    return run_on_every_isa(tests, COUNT_OF(tests));
}
