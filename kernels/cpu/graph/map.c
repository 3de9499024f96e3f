/* Element-wise arithmetic. A tile is one vector of a few rows, so that each question about a term is asked
 * once for all of them, however narrow the rows are. */
#include "kernels/cpu/activations.h"
#include "kernels/cpu/graph/instances.h"

enum { TILE_ROWS = 4 };

struct tile {
    int64_t rows[TILE_ROWS], column; /* the last row stands in for those that are missing */
    int lanes;
    bool is_plain; /* all is in f32, and nothing is spread */
};

ALWAYS_INLINE void logistic(vector *x) {
    vector ones[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) ones[r] = vector_broadcast(1);
    gate(ones, x, TILE_ROWS);
}

/* Near 0 the logistic function would cancel, so Taylor's series takes over. */
ALWAYS_INLINE void hyperbolic_tangent(vector *x) {
    static const float taylor[] = {-1382.0F / 155925, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1};
    vector squares[TILE_ROWS], near[TILE_ROWS], far[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        squares[r] = x[r] * x[r];
        far[r] = x[r] + x[r];
    }
    polynomials(squares, near, TILE_ROWS, taylor, COUNT_OF(taylor));
    logistic(far);
    UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] =
        vector_choose(squares[r] < 0.09F, x[r] * near[r], far[r] + far[r] - 1.0F);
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
    case CONVOY_SILU: activate(values, TILE_ROWS, CONVOY_SILU, 0); break;
    case CONVOY_GELU: activate(values, TILE_ROWS, CONVOY_GELU, 0); break;
    case CONVOY_GELU_TANH: activate(values, TILE_ROWS, CONVOY_GELU_TANH, 0); break;
    case FUNCTION_SIGMOID: logistic(values); break;
    case FUNCTION_TANH: hyperbolic_tangent(values); break;
    default: UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] = simple_value(values[r], function);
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
    vector shares[TILE_ROWS], densities[TILE_ROWS];
    if (kind == CONVOY_GELU) {
        normal_distributions(x, shares, TILE_ROWS);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) densities[r] = x[r] * x[r] * (float)(-M_LOG2E / 2);
        powers_of_two(densities, TILE_ROWS);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) densities[r] *= ROOT_8_OVER_PI / 4;
    } else {
        UNROLL for (int r = 0; r < TILE_ROWS; r++) shares[r] = kind == CONVOY_SILU ? x[r] : gelu_gate(x[r]);
        logistic(shares);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            densities[r] = shares[r] * (1.0F - shares[r]);
            if (kind != CONVOY_SILU) densities[r] *= ROOT_8_OVER_PI * (1.0F + 3 * GELU_CUBIC * x[r] * x[r]);
        }
    }
    UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] = dy[r] * vector_fma(x[r], densities[r], shares[r]);
}

static __attribute__((noinline)) void apply_derivative(vector *restrict x, const vector *restrict dy,
                                                       const struct map_function *function) {
    switch (function->kind) {
    case CONVOY_SILU: smooth_gradients(x, dy, CONVOY_SILU); break;
    case CONVOY_GELU: smooth_gradients(x, dy, CONVOY_GELU); break;
    case CONVOY_GELU_TANH: smooth_gradients(x, dy, CONVOY_GELU_TANH); break;
    case CONVOY_RELU:
        UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] = simple_gradient(x[r], dy[r], CONVOY_RELU, 0);
        break;
    case CONVOY_RELU6:
        UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] = simple_gradient(x[r], dy[r], CONVOY_RELU6, 0);
        break;
    default:
        UNROLL for (int r = 0; r < TILE_ROWS; r++) x[r] =
            simple_gradient(x[r], dy[r], function->kind, function->alpha);
    }
}

ALWAYS_INLINE void load_term(const struct rows *term, const struct tile *tile, vector *values) {
    if (!tile->is_plain && term->is_spread) {
        UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] =
            vector_broadcast(rows_load(term, false, tile->rows[r] * term->step, 1)[0]);
        return;
    }
    UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] =
        rows_load(term, tile->is_plain, tile->rows[r] * term->step + tile->column, tile->lanes);
}

/* Loads a term if there is one. */
ALWAYS_INLINE bool has_term(const struct map *map, enum term term, const struct tile *tile, vector *values) {
    if (!map->terms[term].values) return false;
    load_term(&map->terms[term], tile, values);
    return true;
}

ALWAYS_INLINE void add_terms(const struct map *map, const struct tile *tile, vector *sums) {
    vector term[TILE_ROWS], weight[TILE_ROWS];
    load_term(&map->terms[TERM_X], tile, sums);
    if (has_term(map, TERM_CENTER, tile, term)) UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r] -= term[r];
    if (has_term(map, TERM_SCALE, tile, term)) UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r] *= term[r];
    if (has_term(map, TERM_SHIFT, tile, term)) UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r] += term[r];
    if (!has_term(map, TERM_ADDEND, tile, term)) return;
    if (has_term(map, TERM_WEIGHT, tile, weight))
        UNROLL for (int r = 0; r < TILE_ROWS; r++) term[r] *= weight[r];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[r] += term[r];
}

ALWAYS_INLINE void map_tile(const struct map *map, const struct tile *tile) {
    const struct map_function *function = &map->function;
    vector values[TILE_ROWS], gates[TILE_ROWS], spilled[TILE_ROWS];
    add_terms(map, tile, values);
    if (function->is_derivative) {
        UNROLL for (int r = 0; r < TILE_ROWS; r++) spilled[r] = values[r];
        load_term(&map->terms[TERM_GATE], tile, gates);
        apply_derivative(spilled, gates, function);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] = spilled[r];
    } else {
        if (function->kind == CONVOY_RELU) {
            activate(values, TILE_ROWS, CONVOY_RELU, 0);
        } else if (function->kind == CONVOY_RELU6) {
            activate(values, TILE_ROWS, CONVOY_RELU6, 0);
        } else if (function->kind != CONVOY_IDENTITY) {
            UNROLL for (int r = 0; r < TILE_ROWS; r++) spilled[r] = values[r];
            apply_function(spilled, function);
            UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] = spilled[r];
        }
        if (has_term(map, TERM_GATE, tile, gates))
            UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] *= gates[r];
    }
    UNROLL for (int r = 0; r < TILE_ROWS; r++) rows_store(
        &map->out, tile->is_plain, tile->rows[r] * map->out.step + tile->column, values[r], tile->lanes);
}

void KERNEL(map)(const struct map *given) {
    const struct map map = *given; /* a copy, which the compiler knows that no store changes */
    bool is_plain = map.out.type == CONVOY_F32;
    for (const struct rows *term = map.terms; term < map.terms + MAP_TERMS; term++)
        is_plain &= !term->values || (term->type == CONVOY_F32 && !term->is_spread);
    for (int64_t row = 0; row < map.rows; row += TILE_ROWS) {
        struct tile tile = {.lanes = LANES, .is_plain = true};
        UNROLL for (int r = 0; r < TILE_ROWS; r++) tile.rows[r] = row + r < map.rows ? row + r : map.rows - 1;
        for (; is_plain && tile.column <= map.columns - LANES; tile.column += LANES) map_tile(&map, &tile);
        for (tile.is_plain = false; tile.column < map.columns; tile.column += LANES) {
            tile.lanes = lanes_of(map.columns - tile.column);
            map_tile(&map, &tile);
        }
    }
}
