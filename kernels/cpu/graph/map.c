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

ALWAYS_INLINE vector logistic(vector x) { return gated(vector_broadcast(1), x); }

/* Near 0 the exponential would cancel, so Taylor's series takes over. */
ALWAYS_INLINE vector hyperbolic_tangent(vector x) {
    static const float taylor[] = {-1382.0F / 155925, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1};
    const vector near = x * polynomial(x * x, taylor, sizeof taylor / sizeof *taylor);
    return vector_choose(vector_abs(x) < 0.3F, near, 1.0F - 2.0F / (exponential(x + x) + 1.0F));
}

ALWAYS_INLINE vector value_of(vector x, int kind, const struct map_function *function) {
    switch (kind) {
    case FUNCTION_SIGMOID: return logistic(x);
    case FUNCTION_TANH: return hyperbolic_tangent(x);
    case FUNCTION_HARD_SIGMOID: return clipped(function->alpha * x + function->beta, 0, 1);
    case FUNCTION_CLIP: return clipped(x, function->alpha, function->beta);
    case FUNCTION_INVERSE_ROOT: return 1.0F / vector_sqrt(x + function->alpha);
    default: return activate(x, (enum convoy_activation)kind, function->alpha);
    }
}

/* Of x times the logistic function of `gate`, whose own derivative is `slope`. */
ALWAYS_INLINE vector gated_derivative(vector x, vector gate, vector slope) {
    const vector share = logistic(gate);
    return share * (1.0F + x * slope * (1.0F - share));
}

ALWAYS_INLINE vector times_derivative(vector x, vector gate, const struct map_function *function) {
    const vector zero = vector_zero(), square = x * x;
    switch (function->kind) {
    case CONVOY_RELU: return vector_choose(x <= 0.0F, zero, gate);
    case CONVOY_RELU6: return vector_choose((x <= 0.0F) | (x >= 6.0F), zero, gate);
    case CONVOY_LEAKY_RELU: return vector_choose(x > 0.0F, gate, function->alpha * gate);
    case CONVOY_GELU:
        return gate * (normal_distribution(x) + x * exponential(-0.5F * square) * (ROOT_8_OVER_PI / 4));
    case CONVOY_GELU_TANH:
        return gate * gated_derivative(x, ROOT_8_OVER_PI * x * (1.0F + GELU_CUBIC * square),
                                       ROOT_8_OVER_PI * (1.0F + 3 * GELU_CUBIC * square));
    case CONVOY_SILU: return gate * gated_derivative(x, x, vector_broadcast(1));
    case CONVOY_HARD_SWISH:
        return vector_choose(x <= -3.0F, zero, vector_choose(x < 3.0F, gate * (x * (1.0F / 3) + 0.5F), gate));
    default: return gate;
    }
}

ALWAYS_INLINE void apply_to_all(vector *values, int kind, const struct map_function *function) {
    UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] = value_of(values[r], kind, function);
}

/* These two are too long to repeat in each kind of tile. */
static __attribute__((noinline)) void apply_function(vector *values, const struct map_function *function) {
    switch (function->kind) {
    case CONVOY_SILU: apply_to_all(values, CONVOY_SILU, function); break;
    case CONVOY_GELU: apply_to_all(values, CONVOY_GELU, function); break;
    case CONVOY_LEAKY_RELU: apply_to_all(values, CONVOY_LEAKY_RELU, function); break;
    default:
        for (int r = 0; r < TILE_ROWS; r++) values[r] = value_of(values[r], function->kind, function);
    }
}

static __attribute__((noinline)) void apply_derivative(vector *values, const vector *gates,
                                                       const struct map_function *function) {
    UNROLL for (int r = 0; r < TILE_ROWS; r++) values[r] = times_derivative(values[r], gates[r], function);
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
            apply_to_all(values, CONVOY_RELU, function);
        } else if (function->kind == CONVOY_RELU6) {
            apply_to_all(values, CONVOY_RELU6, function);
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
