#include "test/solvers/support/patterns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/element.h"
#include "find/verify/random.h"
#include "test/solvers/support/layers.h"
#include "test/support/accuracy.h"
#include "test/support/sandbox.h"

/* A row is an image, or a filter's output channel; and a pixel of a filter is a tap. */
enum { ROW = 1, CHANNEL = 2, COLUMN = 16, PIXEL = 4 | 8 | COLUMN, ELEMENT = ROW | CHANNEL | PIXEL };

/* One element of an input. */
struct site {
    int64_t at[5];
    const int64_t *extent;
    int64_t summed, summands; /* its index along what both inputs are summed over, and that extent */
    double terms;             /* at most, in one sum */
    enum convoy_dtype dtype;
    uint64_t own_seed, shared_seed; /* of this input, and of both */
};

static double unit_of(uint64_t seed) { return (double)(splitmix_next(&seed) >> 11) * 0x1p-53; }

/* Uniform in [0, 1), and the same for all sites that agree along `axes`. */
static double chance(const struct site *site, int axes) {
    uint64_t seed = site->own_seed + (uint64_t)axes;
    for (int i = 0; i < 5; i++) seed = splitmix_next(&seed) + (uint64_t)(axes >> i & 1 ? site->at[i] : 0);
    return unit_of(seed);
}

/* Uniform in (0, 1], and independent of any chance. */
static double positive(const struct site *site) { return 1 - chance(site, ELEMENT | 32); }

static double noise(const struct site *site) { return 2 * positive(site) - 1; }

static double noise_if(const struct site *site, bool is_kept) { return is_kept ? noise(site) : 0; }

static double noise_but(const struct site *site, bool is_replaced, double value) {
    return is_replaced ? value : noise(site);
}

static double between_powers(double share, double low, double high) {
    return pow(10, low + share * (high - low));
}

/* Whether the site is within a share of each extent from the spot, which both inputs have in common. */
static bool is_near_spot(const struct site *site, int axes, double reach) {
    for (int i = 0; i < 5; i++) {
        const double extent = (double)site->extent[i];
        const int64_t spot = (int64_t)(unit_of(site->shared_seed + (uint64_t)i) * extent);
        if (axes >> i & 1 && llabs(site->at[i] - spot) > (int64_t)(reach * extent)) return false;
    }
    return true;
}

static bool is_spot(const struct site *site, int axes) { return is_near_spot(site, axes, 0); }
static bool is_in_box(const struct site *site) { return is_near_spot(site, PIXEL, 0.25); }

static bool is_chosen_summand(const struct site *site) {
    return site->summed == (int64_t)(unit_of(site->shared_seed) * (double)site->summands);
}

static int64_t pixel_of(const struct site *site) {
    return (site->at[2] * site->extent[3] + site->at[3]) * site->extent[4] + site->at[4];
}

static int64_t pixels_of(const struct site *site) {
    return site->extent[2] * site->extent[3] * site->extent[4];
}

static bool is_centre(const struct site *site) { return pixel_of(site) == pixels_of(site) / 2; }
static bool is_diagonal(const struct site *site) { return site->at[0] % site->extent[1] == site->at[1]; }

static bool is_last(const struct site *site) {
    return site->at[0] == site->extent[0] - 1 && site->at[1] == site->extent[1] - 1 &&
           pixel_of(site) == pixels_of(site) - 1;
}

/* ---- Zeros ---- */

static double zeros(const struct site *site) { return noise_if(site, false); }
static double hole(const struct site *site) { return noise_if(site, !is_in_box(site)); }
static double mask(const struct site *site) { return !is_in_box(site); }
static double island(const struct site *site) { return noise_if(site, is_in_box(site)); }
static double pinholes(const struct site *site) { return noise_if(site, chance(site, ROW | PIXEL) > 0.4); }
static double points(const struct site *site) { return noise_if(site, chance(site, ROW | PIXEL) < 0.04); }
static double one_pixel(const struct site *site) { return noise_if(site, is_spot(site, ROW | PIXEL)); }
static double stripes(const struct site *site) { return noise_if(site, chance(site, COLUMN) < 0.4); }
static double specks(const struct site *site) { return noise_if(site, chance(site, ELEMENT) < 0.02); }
static double pruned(const struct site *site) { return noise_if(site, chance(site, ELEMENT) < 0.2); }
static double half_pruned(const struct site *site) { return noise_if(site, chance(site, ELEMENT) < 0.5); }
static double relu(const struct site *site) { return fmax(noise(site), 0); }
static double dead_rows(const struct site *site) { return noise_if(site, chance(site, ROW) < 0.6); }
static double dead_channels(const struct site *site) { return noise_if(site, chance(site, CHANNEL) < 0.5); }
static double one_channel(const struct site *site) { return noise_if(site, is_spot(site, CHANNEL)); }

static double padded_batch(const struct site *site) {
    return noise_if(site, (double)site->at[4] < chance(site, ROW) * (double)site->extent[4]);
}

static double nearly_dead_channels(const struct site *site) {
    return noise_if(site, chance(site, CHANNEL) < 0.7 || chance(site, ELEMENT) < 0.01);
}

/* Every pixel is alike over all channels, but no channel has more than a part of the image. */
static double one_hot(const struct site *site) {
    return noise_if(site, site->at[1] == (int64_t)(chance(site, ROW | PIXEL) * (double)site->extent[1]));
}

static double hole_in_one_channel(const struct site *site) {
    return noise_if(site, !is_chosen_summand(site) || !is_in_box(site));
}

/* ---- Filters that keep something out ---- */

static double causal(const struct site *site) { return noise_if(site, pixel_of(site) < pixels_of(site) / 2); }
static double blind_spot(const struct site *site) { return noise_if(site, !is_centre(site)); }
static double identity(const struct site *site) { return is_diagonal(site) && is_centre(site); }
static double diagonal(const struct site *site) { return noise_if(site, is_diagonal(site)); }
static double near_identity(const struct site *site) { return identity(site) + 1e-6 * noise(site); }
static double ignores_channel(const struct site *site) { return noise_if(site, !is_chosen_summand(site)); }
static double picks_channel(const struct site *site) { return noise_if(site, is_chosen_summand(site)); }

static double shifts(const struct site *site) {
    return is_diagonal(site) && pixel_of(site) == (int64_t)(chance(site, ROW) * (double)pixels_of(site));
}

static double one_causal_row(const struct site *site) {
    return is_spot(site, ROW) ? causal(site) : noise(site);
}

static double one_causal_channel(const struct site *site) {
    return is_chosen_summand(site) ? causal(site) : noise(site);
}

/* ---- Unlike sizes ---- */

static double marker_9999(const struct site *site) { return noise_but(site, is_in_box(site), -9999); }
static double marker_1e9(const struct site *site) { return noise_but(site, is_spot(site, ROW | PIXEL), 1e9); }
static double marker_1e20(const struct site *site) { return noise_but(site, is_spot(site, PIXEL), 1e20); }

static double marker_lowest(const struct site *site) {
    return noise_but(site, is_spot(site, ELEMENT), -largest_of_type(site->dtype));
}

/* These factors lie on both sides of what a fast algorithm can bear. */
static double scaled_if(const struct site *site, bool is_scaled, double low, double high) {
    return noise(site) * (is_scaled ? between_powers(chance(site, 0), low, high) : 1);
}

static double bright_pixel(const struct site *site) { return scaled_if(site, is_spot(site, PIXEL), 1, 5); }
static double bright_speck(const struct site *site) { return scaled_if(site, is_spot(site, ELEMENT), 2, 6); }
static double dim_box(const struct site *site) { return scaled_if(site, is_in_box(site), -5, -1); }
static double huge_channel(const struct site *site) { return scaled_if(site, is_chosen_summand(site), 3, 9); }

static double unlike_along(const struct site *site, int axes, double powers) {
    return noise(site) * between_powers(chance(site, axes), -powers, powers);
}

static double unlike_rows(const struct site *site) { return unlike_along(site, ROW, 6); }
static double unlike_channels(const struct site *site) { return unlike_along(site, CHANNEL, 6); }
static double unlike_planes(const struct site *site) { return unlike_along(site, ROW | CHANNEL, 4); }
static double unlike_pixels(const struct site *site) { return unlike_along(site, PIXEL, 3); }
static double unlike_elements(const struct site *site) { return unlike_along(site, ELEMENT, 6); }
static double heavy_tails(const struct site *site) { return noise(site) / (1 - chance(site, ELEMENT)); }

static double ramp(const struct site *site) {
    return noise(site) * between_powers((double)site->at[4] / (double)site->extent[4], -9, 9);
}

static double bell(const struct site *site) {
    double squares = 0;
    for (int i = 2; i < 5; i++) squares += pow((double)site->at[i] - (double)(site->extent[i] - 1) / 2, 2);
    return exp(-fmin(squares * (0.2 + 4 * chance(site, 0)), 35));
}

/* ---- The ends of the range ---- */

static double vast(const struct site *site) { return noise(site) * largest_of_type(site->dtype); }
static double averaging(const struct site *site) { return positive(site) / site->terms; }
static double tiny(const struct site *site) { return noise(site) * 1e-30; }
static double large(const struct site *site) { return noise(site) * 1e15; }
static double subnormal(const struct site *site) { return noise(site) * least_normal_of_type(site->dtype); }

static double one_subnormal(const struct site *site) {
    return is_spot(site, ELEMENT) ? least_normal_of_type(site->dtype) / 4 : 0;
}

static double one_nan(const struct site *site) { return noise_but(site, is_spot(site, ELEMENT), NAN); }
static double last_nan(const struct site *site) { return noise_but(site, is_last(site), NAN); }
static double nan_box(const struct site *site) { return noise_but(site, is_in_box(site), NAN); }
static double nan_column(const struct site *site) { return noise_but(site, is_spot(site, COLUMN), NAN); }
static double nan_channel(const struct site *site) { return noise_but(site, is_spot(site, CHANNEL), NAN); }
static double nan_row(const struct site *site) { return noise_but(site, is_spot(site, ROW), NAN); }
static double infinity(const struct site *site) { return noise_but(site, is_spot(site, ELEMENT), INFINITY); }

static double infinities(const struct site *site) {
    const double elements = (double)(site->extent[0] * site->extent[1] * pixels_of(site));
    return noise_but(site, chance(site, ELEMENT) < 6 / elements, copysign(INFINITY, noise(site)));
}

static double infinite_corners(const struct site *site) {
    const bool is_corner = pixel_of(site) == 0 || pixel_of(site) == pixels_of(site) - 1;
    return noise_but(site, is_corner && is_spot(site, CHANNEL), -INFINITY);
}

/* ---- Whole numbers ---- */

static double bits(const struct site *site) { return noise(site) > 0; }
static double bytes(const struct site *site) { return rint(255 * positive(site)); }
static double signed_bytes(const struct site *site) { return rint(64 * noise(site)); }
static double counts(const struct site *site) { return floor(pow(positive(site), -1.5)) - 1; }
static double large_whole(const struct site *site) { return rint(noise(site) * 0x1p24 / site->terms); }
static double all_but_whole(const struct site *site) { return bytes(site) + (is_last(site) ? 0.5 : 0); }

/* ---- Sums whose rounding errors do not cancel, or whose terms do ---- */

static double constant(const struct site *site) { return 0.1 + chance(site, 0); }
static double ones(const struct site *site) { return 1 + zeros(site); }
static double offset(const struct site *site) { return 1000 + noise(site); }
static double alternating(const struct site *site) { return constant(site) * (site->at[4] % 2 ? -1 : 1); }

/* Beside the first term, each of the others is just too small to change a sum. */
static double absorbed(const struct site *site) {
    return site->summed == 0 && pixel_of(site) == 0 ? 0x1p10
           : site->dtype == CONVOY_F64              ? 0x1.fcp-44
                                                    : 0x1.fcp-15;
}

/* Terms of one sign, which a transform's roundings follow, at sizes that differ within a tile. */
static double raised_if(const struct site *site, bool is_raised) {
    return positive(site) * (is_raised ? between_powers(chance(site, 0), 1, 5) : 1);
}

static double comb(const struct site *site) {
    return raised_if(site, site->at[4] % 4 == (int64_t)(site->own_seed % 4));
}
static double bright_edge(const struct site *site) { return raised_if(site, site->at[4] == 0); }
static double flat_pixels(const struct site *site) { return between_powers(chance(site, ROW | PIXEL), 0, 4); }

static double plateau(const struct site *site) {
    return noise(site) / 100 +
           (site->at[4] > site->extent[4] / 2 ? between_powers(chance(site, 0), 0, 3) : 0);
}

/* ---- Sums that grow, and then cancel ---- */

static double sign_of_half(const struct site *site) { return site->summed < site->summands / 2 ? 1 : -1; }
static bool is_at_an_end(const struct site *site) {
    return site->summed == 0 || site->summed == site->summands - 1;
}
static bool is_in_a_spot(const struct site *site) { return chance(site, PIXEL) < 0.04; }

static double spots(const struct site *site) { return raised_if(site, is_in_a_spot(site)); }
static double opposed(const struct site *site) { return positive(site) * sign_of_half(site); }
static double opposed_causal(const struct site *site) { return fabs(causal(site)) * sign_of_half(site); }
static double opposed_planes(const struct site *site) {
    return (1 + chance(site, ROW | CHANNEL) / 10) * sign_of_half(site);
}

static double spotted_twins(const struct site *site) {
    return noise_but(site, is_at_an_end(site) && is_in_a_spot(site),
                     chance(site, ROW | PIXEL) * between_powers(chance(site, 0), 2, 4));
}

static double opposed_twins(const struct site *site) {
    return noise_but(site, is_at_an_end(site), 100 * (chance(site, ROW | PIXEL) - 0.5) * sign_of_half(site));
}

static double marked_line(const struct site *site) {
    return site->at[1] < 2 && site->at[3] == site->extent[3] - 1 ? -9999 : 1 + positive(site);
}

/* ---- Against paired products, which add each term to one that lies a vector, or a pixel, further on ---- */

static int64_t run_length(const struct site *site) { return 1 << (int[]){0, 3, 4}[site->shared_seed % 3]; }
static int64_t term_of(const struct site *site) {
    return site->at[1] + (run_length(site) == 1 ? pixel_of(site) : 0);
}
static int64_t run_of(const struct site *site) { return term_of(site) / run_length(site); }

static double even_runs(const struct site *site) { return noise_if(site, run_of(site) % 2 == 0); }
static double faint_even_runs(const struct site *site) {
    return scaled_if(site, run_of(site) % 2 == 0, -5, -1);
}

/* The plain steps then add what is just too small to change a sum of the pairs' own products. */
static double absorbed_runs(const struct site *site) {
    return run_of(site) % (run_length(site) == 16 ? 3 : 4) < 2 ? 1 + positive(site)
                                                               : between_powers(chance(site, 0), -4, -3);
}

/* Its signs undo those that keep the pairs' products from piling up. */
static double signed_groups(const struct site *site) {
    const int64_t runs = run_length(site) == 16 ? 3 : 4;
    return positive(site) * (run_of(site) % (2 * runs) == runs ? -1 : 1);
}

static bool is_partner(const struct site *site) {
    return site->summed == 1 || site->summed == 1 + run_length(site);
}
static double huge_partners(const struct site *site) { return scaled_if(site, is_partner(site), 0.5, 3); }
static double ignores_partners(const struct site *site) { return noise_if(site, !is_partner(site)); }

/* Both inputs agree on these few summands, whose share is around what the guard accepts. */
static bool is_one_of_few(const struct site *site) {
    return unit_of(site->shared_seed + 7 + (uint64_t)site->summed) <
           0.03 + 0.2 * unit_of(site->shared_seed + 1);
}

static double few_channels(const struct site *site) { return is_one_of_few(site) * constant(site); }
static double slights_few_channels(const struct site *site) {
    return scaled_if(site, is_one_of_few(site), -2.5, -0.5);
}

/* No one scale keeps both in range. */
static double lowest_among_tiny(const struct site *site) {
    return is_chosen_summand(site) ? -largest_of_type(site->dtype) : tiny(site);
}

#define PATTERN(name) \
    { #name, name }

/* clang-format off */
const struct pattern patterns[] = {
    PATTERN(noise),
    PATTERN(zeros), PATTERN(hole), PATTERN(mask), PATTERN(island), PATTERN(pinholes), PATTERN(points),
    PATTERN(one_pixel), PATTERN(stripes), PATTERN(specks), PATTERN(pruned), PATTERN(half_pruned), PATTERN(relu),
    PATTERN(dead_rows), PATTERN(dead_channels), PATTERN(one_channel), PATTERN(padded_batch),
    PATTERN(nearly_dead_channels), PATTERN(one_hot), PATTERN(hole_in_one_channel),
    PATTERN(causal), PATTERN(blind_spot), PATTERN(identity), PATTERN(diagonal), PATTERN(near_identity),
    PATTERN(ignores_channel), PATTERN(picks_channel), PATTERN(shifts), PATTERN(one_causal_row),
    PATTERN(one_causal_channel),
    PATTERN(marker_9999), PATTERN(marker_1e9), PATTERN(marker_1e20), PATTERN(marker_lowest),
    PATTERN(bright_pixel), PATTERN(bright_speck), PATTERN(dim_box), PATTERN(huge_channel), PATTERN(unlike_rows),
    PATTERN(unlike_channels), PATTERN(unlike_planes), PATTERN(unlike_pixels), PATTERN(unlike_elements),
    PATTERN(heavy_tails), PATTERN(ramp), PATTERN(bell),
    PATTERN(vast), PATTERN(averaging), PATTERN(tiny), PATTERN(large), PATTERN(subnormal), PATTERN(one_subnormal),
    PATTERN(one_nan), PATTERN(last_nan), PATTERN(nan_box), PATTERN(nan_column), PATTERN(nan_channel),
    PATTERN(nan_row), PATTERN(infinity), PATTERN(infinities), PATTERN(infinite_corners),
    PATTERN(bits), PATTERN(bytes), PATTERN(signed_bytes), PATTERN(counts), PATTERN(large_whole),
    PATTERN(all_but_whole),
    PATTERN(positive), PATTERN(constant), PATTERN(ones), PATTERN(offset), PATTERN(alternating), PATTERN(absorbed),
    PATTERN(comb), PATTERN(bright_edge), PATTERN(flat_pixels), PATTERN(plateau),
    PATTERN(spots), PATTERN(opposed), PATTERN(opposed_causal), PATTERN(opposed_planes), PATTERN(spotted_twins),
    PATTERN(opposed_twins), PATTERN(marked_line),
    PATTERN(even_runs), PATTERN(faint_even_runs), PATTERN(absorbed_runs), PATTERN(signed_groups),
    PATTERN(huge_partners), PATTERN(ignores_partners), PATTERN(few_channels), PATTERN(slights_few_channels),
    PATTERN(lowest_among_tiny),
    {NULL, NULL},
};
/* clang-format on */

int pattern_count(void) { return (int)COUNT_OF(patterns) - 1; }

static const struct pattern *pattern_named(const char *name) {
    const struct pattern *each = patterns;
    while (each->name && strcmp(each->name, name) != 0) each++;
    assert_non_null(each->name);
    return each;
}

struct family family_of(const char *first, const char *second) {
    return (struct family){{pattern_named(first), pattern_named(second)}};
}

enum role family_role(const convoy_problem *layer, int input) {
    if (input == 0) return layer->pass == CONVOY_BACKWARD_DATA ? ROLE_Y : ROLE_X;
    return layer->pass == CONVOY_BACKWARD_FILTER ? ROLE_Y : ROLE_W;
}

struct family random_family(uint64_t *seed) {
    struct family family;
    for (int i = 0; i < 2; i++) family.of[i] = &patterns[draw(seed, 1, pattern_count() - 1)];
    if (draw(seed, 0, 2) == 0) family.of[draw(seed, 0, 1)] = patterns;
    return family;
}

/* The filter pass sums over images, and the others over the channels of a group. */
static int summed_axis(const convoy_problem *layer, enum role role) {
    if (layer->pass == CONVOY_BACKWARD_FILTER) return 0;
    return role != ROLE_W || (layer->pass == CONVOY_FORWARD) == !layer->transposed;
}

static void fill(const struct pattern *pattern, const convoy_problem *layer, enum role role, struct site site,
                 void *tensor) {
    const struct shape shape = reference_shape(layer, role);
    const double largest = largest_of_type(site.dtype);
    site.extent = shape.extent;
    for (int64_t index = 0; index < shape_elements(&shape); index++) {
        shape_locate(&shape, index, site.at);
        site.summed = site.at[summed_axis(layer, role)] % site.summands;
        const double value = pattern->value(&site);
        element_store(site.dtype, tensor, shape_offset(&shape, index),
                      isfinite(value) ? fmax(fmin(value, largest), -largest) : value);
    }
}

void family_fill(struct family family, const convoy_problem *layer, uint64_t seed,
                 void *const tensors[ROLES]) {
    const bool is_filter = layer->pass == CONVOY_BACKWARD_FILTER;
    const int64_t channels = layer->pass == CONVOY_FORWARD ? layer->in_channels : layer->out_channels;
    const struct shape second = reference_shape(layer, family_role(layer, 1));
    struct site site = {.extent = second.extent,
                        .summands = is_filter ? layer->batch : channels / max64(layer->groups, 1),
                        .shared_seed = splitmix_next(&seed)};
    site.terms = (double)(site.summands * pixels_of(&site));
    for (int input = 0; input < 2; input++) {
        const enum role role = family_role(layer, input);
        site.dtype = reference_dtype(layer, role);
        site.own_seed = splitmix_next(&seed);
        fill(family.of[input], layer, role, site, tensors[role]);
    }
}
