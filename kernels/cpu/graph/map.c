/* Element-wise arithmetic. A tile is a few vectors, so that each question about a term is asked once for all
 * of them. They lie along a row, or down a column of vectors where what is left of the rows is too narrow. */
#include "kernels/cpu/activations.h"
#include "kernels/cpu/graph/instances.h"

enum { TILE = MOST_ACTIVATED };

struct tile {
    int64_t row, column;
    int lanes;
    bool is_down;  /* the last row then stands in for those that are missing */
    bool is_plain; /* all is in f32, and nothing is spread */
};

ALWAYS_INLINE void logistic(vector *x) {
    vector ones[TILE];
    UNROLL for (int i = 0; i < TILE; i++) ones[i] = vector_broadcast(1);
    gate(ones, x, TILE);
}

/* Near 0 the logistic function would cancel, so Taylor's series takes over. */
ALWAYS_INLINE void hyperbolic_tangent(vector *x) {
    static const float taylor[] = {-1382.0F / 155925, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1};
    vector squares[TILE], near[TILE], far[TILE];
    UNROLL for (int i = 0; i < TILE; i++) {
        squares[i] = x[i] * x[i];
        far[i] = x[i] + x[i];
    }
    polynomials(squares, near, TILE, taylor, COUNT_OF(taylor));
    logistic(far);
    UNROLL for (int i = 0; i < TILE; i++) x[i] =
        vector_choose(squares[i] < 0.09F, x[i] * near[i], far[i] + far[i] - 1.0F);
}

ALWAYS_INLINE vector simple_value(vector x, const struct map_function *function) {
    switch (function->kind) {
    case FUNCTION_HARD_SIGMOID: return clipped(function->alpha * x + function->beta, 0, 1);
    case FUNCTION_CLIP: return clipped(x, function->alpha, function->beta);
    case FUNCTION_INVERSE_ROOT: return 1.0F / vector_sqrt(x + function->alpha);
    default: return activate_simply(x, (enum convoy_activation)function->kind, function->alpha);
    }
}

/* This and apply_derivative are too long to repeat in each kind of tile. */
static __attribute__((noinline)) void apply_function(vector *values, const struct map_function *function) {
    switch (function->kind) {
    case CONVOY_SILU: activate(values, TILE, CONVOY_SILU, 0); break;
    case CONVOY_GELU: activate(values, TILE, CONVOY_GELU, 0); break;
    case CONVOY_GELU_TANH: activate(values, TILE, CONVOY_GELU_TANH, 0); break;
    case FUNCTION_SIGMOID: logistic(values); break;
    case FUNCTION_TANH: hyperbolic_tangent(values); break;
    default: UNROLL for (int i = 0; i < TILE; i++) values[i] = simple_value(values[i], function);
    }
}

ALWAYS_INLINE vector simple_gradient(vector x, vector dy, int kind, float slope) {
    const vector zero = vector_zero();
    switch (kind) {
    case CONVOY_RELU: return vector_choose(x <= 0.0F, zero, dy);
    case CONVOY_RELU6: return vector_choose((x <= 0.0F) | (x >= 6.0F), zero, dy);
    case CONVOY_LEAKY_RELU: return vector_choose(x > 0.0F, dy, slope * dy);
    case CONVOY_HARD_SWISH:
        return vector_choose(x <= -3.0F, zero, vector_choose(x < 3.0F, dy * (x * (1.0F / 3) + 0.5F), dy));
    default: return dy;
    }
}

/* A smooth activation is x times a share, whose own derivative is its density. */
ALWAYS_INLINE void smooth_gradients(vector *x, const vector *dy, int kind) {
    vector shares[TILE], densities[TILE];
    if (kind == CONVOY_GELU) {
        normal_distributions(x, shares, TILE);
        UNROLL for (int i = 0; i < TILE; i++) densities[i] = x[i] * x[i] * (float)(-M_LOG2E / 2);
        powers_of_two(densities, TILE);
        UNROLL for (int i = 0; i < TILE; i++) densities[i] *= ROOT_8_OVER_PI / 4;
    } else {
        UNROLL for (int i = 0; i < TILE; i++) shares[i] = kind == CONVOY_SILU ? x[i] : gelu_gate(x[i]);
        logistic(shares);
        UNROLL for (int i = 0; i < TILE; i++) {
            densities[i] = shares[i] * (1.0F - shares[i]);
            if (kind != CONVOY_SILU) densities[i] *= ROOT_8_OVER_PI * (1.0F + 3 * GELU_CUBIC * x[i] * x[i]);
        }
    }
    UNROLL for (int i = 0; i < TILE; i++) x[i] = dy[i] * vector_fma(x[i], densities[i], shares[i]);
}

static __attribute__((noinline)) void apply_derivative(vector *restrict x, const vector *restrict dy,
                                                       const struct map_function *function) {
    switch (function->kind) {
    case CONVOY_SILU: smooth_gradients(x, dy, CONVOY_SILU); break;
    case CONVOY_GELU: smooth_gradients(x, dy, CONVOY_GELU); break;
    case CONVOY_GELU_TANH: smooth_gradients(x, dy, CONVOY_GELU_TANH); break;
    default:
        UNROLL for (int i = 0; i < TILE; i++) x[i] =
            simple_gradient(x[i], dy[i], function->kind, function->alpha);
    }
}

ALWAYS_INLINE ptrdiff_t row_start(const struct map *map, const struct rows *rows, struct tile tile, int i) {
    return (tile.is_down ? min64(tile.row + i, map->rows - 1) : tile.row) * rows->step;
}

ALWAYS_INLINE ptrdiff_t place_of(const struct map *map, const struct rows *rows, struct tile tile, int i) {
    return row_start(map, rows, tile, i) + tile.column + (tile.is_down ? 0 : i * LANES);
}

/* Loads a term if there is one. */
ALWAYS_INLINE bool has_term(const struct map *map, enum term term, struct tile tile, vector *values) {
    const struct rows *rows = &map->terms[term];
    if (term != TERM_X && !rows->values) return false;
    if (!tile.is_plain && rows->is_spread) {
        UNROLL for (int i = 0; i < TILE; i++) values[i] =
            vector_broadcast(rows_load(rows, false, row_start(map, rows, tile, i), 1)[0]);
    } else {
        UNROLL for (int i = 0; i < TILE; i++) values[i] =
            rows_load(rows, tile.is_plain, place_of(map, rows, tile, i), tile.lanes);
    }
    return true;
}

ALWAYS_INLINE void add_terms(const struct map *map, struct tile tile, vector *sums) {
    vector term[TILE], weight[TILE];
    (void)has_term(map, TERM_X, tile, sums);
    if (has_term(map, TERM_CENTER, tile, term)) UNROLL for (int i = 0; i < TILE; i++) sums[i] -= term[i];
    if (has_term(map, TERM_SCALE, tile, term)) UNROLL for (int i = 0; i < TILE; i++) sums[i] *= term[i];
    if (has_term(map, TERM_SHIFT, tile, term)) UNROLL for (int i = 0; i < TILE; i++) sums[i] += term[i];
    if (!has_term(map, TERM_ADDEND, tile, term)) return;
    if (has_term(map, TERM_OFFSET, tile, weight)) UNROLL for (int i = 0; i < TILE; i++) term[i] -= weight[i];
    if (has_term(map, TERM_WEIGHT, tile, weight)) UNROLL for (int i = 0; i < TILE; i++) term[i] *= weight[i];
    UNROLL for (int i = 0; i < TILE; i++) sums[i] += term[i];
}

/* The ReLUs are short enough to stay in registers. */
ALWAYS_INLINE void differentiate(const struct map *map, struct tile tile, vector *values) {
    const int kind = map->function.kind;
    vector dy[TILE], spilled[2][TILE];
    if (!has_term(map, TERM_GATE, tile, dy)) return;
    if (kind == CONVOY_RELU) {
        UNROLL for (int i = 0; i < TILE; i++) values[i] = simple_gradient(values[i], dy[i], CONVOY_RELU, 0);
    } else if (kind == CONVOY_RELU6) {
        UNROLL for (int i = 0; i < TILE; i++) values[i] = simple_gradient(values[i], dy[i], CONVOY_RELU6, 0);
    } else {
        UNROLL for (int i = 0; i < TILE; i++) {
            spilled[0][i] = values[i];
            spilled[1][i] = dy[i];
        }
        apply_derivative(spilled[0], spilled[1], &map->function);
        UNROLL for (int i = 0; i < TILE; i++) values[i] = spilled[0][i];
    }
}

ALWAYS_INLINE void evaluate(const struct map *map, struct tile tile, vector *values) {
    const int kind = map->function.kind;
    vector gates[TILE], spilled[TILE];
    if (kind == CONVOY_RELU) {
        activate(values, TILE, CONVOY_RELU, 0);
    } else if (kind == CONVOY_RELU6) {
        activate(values, TILE, CONVOY_RELU6, 0);
    } else if (kind != CONVOY_IDENTITY) {
        UNROLL for (int i = 0; i < TILE; i++) spilled[i] = values[i];
        apply_function(spilled, &map->function);
        UNROLL for (int i = 0; i < TILE; i++) values[i] = spilled[i];
    }
    if (has_term(map, TERM_GATE, tile, gates)) UNROLL for (int i = 0; i < TILE; i++) values[i] *= gates[i];
}

/* NaN becomes the least value. */
ALWAYS_INLINE void quantize(const struct map *map, struct tile tile, const vector *values) {
    const int32_t zero = map->function.zero, least = (map->out.type == CONVOY_I8 ? INT8_MIN : 0) - zero;
    const vector low = vector_broadcast((float)least), high = vector_broadcast((float)(least + UINT8_MAX));
    const vector unit = vector_broadcast(map->function.unit);
    UNROLL for (int i = 0; i < TILE; i++)
        bytes_store((char *)map->out.values + place_of(map, &map->out, tile, i),
                    vector_round(vector_min(vector_max(values[i] / unit, low), high)) + zero, tile.lanes);
}

ALWAYS_INLINE void map_tile(const struct map *map, struct tile tile) {
    vector values[TILE];
    add_terms(map, tile, values);
    if (map->function.is_derivative)
        differentiate(map, tile, values);
    else
        evaluate(map, tile, values);
    if (!tile.is_plain && map->out.type >= CONVOY_I8) {
        quantize(map, tile, values);
        return;
    }
    UNROLL for (int i = 0; i < TILE; i++)
        rows_store(&map->out, tile.is_plain, place_of(map, &map->out, tile, i), values[i], tile.lanes);
}

static void map_along(const struct map *map, int64_t row, int64_t columns, bool is_plain) {
    if (is_plain)
        for (int64_t column = 0; column < columns; column += TILE * LANES)
            map_tile(map, (struct tile){row, column, LANES, false, true});
    else
        for (int64_t column = 0; column < columns; column += TILE * LANES)
            map_tile(map, (struct tile){row, column, LANES, false, false});
}

static void map_down(const struct map *map, int64_t row, int64_t column, bool is_plain) {
    for (; is_plain && column <= map->columns - LANES; column += LANES)
        map_tile(map, (struct tile){row, column, LANES, true, true});
    for (; column < map->columns; column += LANES)
        map_tile(map, (struct tile){row, column, lanes_of(map->columns - column), true, false});
}

void KERNEL(map)(const struct map *map) {
    bool is_plain = map->out.type == CONVOY_F32;
    for (const struct rows *term = map->terms; term < map->terms + MAP_TERMS; term++)
        is_plain &= !term->values || (term->type == CONVOY_F32 && !term->is_spread);
    const int64_t along = map->columns - map->columns % (TILE * LANES);
    for (int64_t first = 0; first < map->rows; first += TILE) {
        for (int64_t row = first; along > 0 && row < min64(first + TILE, map->rows); row++)
            map_along(map, row, along, is_plain);
        if (along < map->columns) map_down(map, first, along, is_plain);
    }
}
