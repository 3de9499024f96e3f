/* Every solver on families of uneven data, in all three passes. Each family is a test of its own.
 *
 * With no arguments, each family meets a few of the layers on one instruction set. After a GPU back end, if
 * any, these arguments widen or narrow that:
 *
 *     all                   every family meets every layer
 *     data=hole,causal      only this pair of patterns, on every layer; or data=hole, for each pair with it
 *     solver=cpu.winograd   only this solver at the leaves
 *     direct                only the solvers that do not transform
 *     layer=2  pass=1       only the layer, or the pass, of this index
 *     seed=7                other sizes and places in the patterns, and other instruction sets */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "test/solvers/support/device.h"
#include "test/solvers/support/harness.h"
#include "test/solvers/support/layers.h"
#include "test/support/sandbox.h"

enum { MAX_DATA_FAMILIES = 512, NAME_CAPACITY = 64, ANY = -1 };

/* Those that do more harm together than either does with noise or with itself. */
static const char *const pairs[][2] = {
    {"mask", "averaging"},
    {"mask", "ones"},
    {"marker_1e9", "hole"},
    {"hole", "marker_1e9"},
    {"marker_9999", "hole"},
    {"marker_1e9", "causal"},
    {"marker_lowest", "averaging"},
    {"bright_pixel", "blind_spot"},
    {"bright_speck", "pruned"},
    {"huge_channel", "ignores_channel"},
    {"ignores_channel", "huge_channel"},
    {"huge_channel", "one_causal_channel"},
    {"hole_in_one_channel", "picks_channel"},
    {"hole_in_one_channel", "huge_channel"},
    {"picks_channel", "one_causal_channel"},
    {"unlike_channels", "identity"},
    {"unlike_channels", "half_pruned"},
    {"unlike_elements", "shifts"},
    {"relu", "identity"},
    {"relu", "near_identity"},
    {"relu", "pruned"},
    {"relu", "unlike_pixels"},
    {"points", "causal"},
    {"points", "one_causal_row"},
    {"pinholes", "blind_spot"},
    {"specks", "half_pruned"},
    {"one_hot", "half_pruned"},
    {"one_channel", "half_pruned"},
    {"nearly_dead_channels", "diagonal"},
    {"nearly_dead_channels", "points"},
    {"ramp", "causal"},
    {"heavy_tails", "bell"},
    {"vast", "averaging"},
    {"averaging", "vast"},
    {"vast", "tiny"},
    {"tiny", "large"},
    {"subnormal", "large"},
    {"large", "subnormal"},
    {"one_subnormal", "large"},
    {"large", "one_subnormal"},
    {"one_nan", "zeros"},
    {"zeros", "infinity"},
    {"infinities", "positive"},
    {"positive", "infinities"},
    {"bytes", "signed_bytes"},
    {"signed_bytes", "bytes"},
    {"all_but_whole", "signed_bytes"},
    {"large_whole", "bits"},
    {"bits", "large_whole"},
    {"counts", "ones"},
    {"offset", "alternating"},
    {"absorbed", "ones"},
    {"ones", "absorbed"},
    {"unlike_pixels", "comb"},
    {"unlike_pixels", "plateau"},
    {"spots", "opposed"},
    {"spots", "opposed_causal"},
    {"spotted_twins", "opposed_twins"},
    {"marked_line", "opposed_planes"},
    {"even_runs", "faint_even_runs"},
    {"faint_even_runs", "even_runs"},
    {"absorbed_runs", "positive"},
    {"huge_partners", "ignores_partners"},
    {"ignores_partners", "huge_partners"},
    {"few_channels", "slights_few_channels"},
    {"slights_few_channels", "few_channels"},
    {"lowest_among_tiny", "ignores_channel"},
    {"ignores_channel", "lowest_among_tiny"},
};

/* A plain layer is {batch, groups, in, out, height, width, filter, stride, pad}. In the first few, tiles of a
 * transform lie wholly inside the image, and there are several blocks of them. The last two of those have
 * sums that are long enough for paired products. */
enum { TILED_LAYERS = 13, OWN_LAYERS = TILED_LAYERS + 7, LAYERS = OWN_LAYERS + TYPICAL_LAYERS };

static convoy_problem dilated(convoy_problem layer, int64_t dilation) {
    for (int i = 0; i < layer.spatial_rank; i++) layer.dilation[i] = dilation;
    return layer;
}

static convoy_problem transposed(convoy_problem layer) {
    layer.transposed = 1;
    return layer;
}

static convoy_problem layer_at(int index) {
    const convoy_problem layers[OWN_LAYERS] = {
        plain_layer((struct plain){2, 1, 16, 16, 14, 18, 3, 1, 1}),
        plain_layer((struct plain){1, 1, 5, 6, 46, 50, 3, 1, 1}),
        plain_layer((struct plain){2, 1, 70, 9, 9, 10, 3, 1, 0}),
        plain_layer((struct plain){1, 1, 9, 70, 10, 13, 3, 1, 1}),
        plain_layer((struct plain){1, 3, 7, 9, 13, 17, 3, 1, 1}),
        plain_layer((struct plain){1, 1, 8, 8, 26, 30, 5, 2, 1}),
        dilated(plain_layer((struct plain){1, 1, 8, 10, 21, 23, 3, 1, 2}), 2),
        transposed(plain_layer((struct plain){2, 1, 8, 8, 10, 11, 4, 2, 1})),
        dilated(line_layer((struct plain){2, 1, 18, 17, 1, 150, 3, 1, 0}), 4),
        line_layer((struct plain){2, 1, 9, 12, 1, 130, 11, 1, 5}),
        volume_layer((struct plain){1, 1, 6, 7, 9, 11, 3, 1, 1}, 5),
        plain_layer((struct plain){1, 1, 100, 66, 5, 6, 3, 1, 1}),
        plain_layer((struct plain){2, 1, 250, 50, 9, 11, 1, 1, 0}),
        plain_layer((struct plain){2, 21, 1, 1, 12, 23, 7, 1, 3}),
        plain_layer((struct plain){2, 9, 2, 2, 10, 12, 3, 2, 0}),
        plain_layer((struct plain){2, 1, 3, 17, 18, 22, 7, 2, 3}),
        plain_layer((struct plain){2, 2, 37, 35, 6, 7, 1, 2, 0}),
        in_layout(plain_layer((struct plain){2, 5, 1, 2, 12, 21, 3, 2, 0}), CONVOY_CHANNELS_FIRST),
        in_layout(plain_layer((struct plain){2, 1, 19, 7, 9, 11, 1, 1, 0}), CONVOY_CHANNELS_FIRST),
        plain_layer((struct plain){1, 2, 8, 8, 9, 18, 3, 1, 1}),
    };
    return index < OWN_LAYERS ? layers[index] : typical_layer(index - OWN_LAYERS);
}

static struct {
    bool is_whole_sweep, is_direct;
    const char *solver, *data;
    int layer, pass;
    uint64_t seed;
} choice = {.layer = ANY, .pass = ANY};

/* A bias would hide an error in a small sum, so most layers have no epilogue. */
static convoy_problem varied(convoy_problem layer, bool keeps_f32, uint64_t *seed) {
    const enum convoy_pass pass = (enum convoy_pass)layer.pass;
    layer.has_bias = pass == CONVOY_BACKWARD_FILTER;
    if (draw(seed, 0, 3) == 0)
        layer = with_whole_epilogue(layer, (enum convoy_activation)draw(seed, 0, CONVOY_LEAKY_RELU));
    if (draw(seed, 0, keeps_f32 ? 7 : 1) > 0) return layer;
    return draw(seed, 0, 1) ? in_dtype(layer, (enum convoy_dtype)draw(seed, CONVOY_F16, CONVOY_F64))
                            : in_mix(layer, (int)draw(seed, 1, mix_count(pass) - 1));
}

static bool is_wanted(const struct recipe *recipe) {
    return !choice.is_direct || !(recipe_traits(recipe) & TRAIT_WINOGRAD);
}

struct named_family {
    struct family family;
    char name[NAME_CAPACITY];
    uint64_t number;
};

static void check_layer(const struct named_family *named, int index, int pass) {
    if ((choice.layer != ANY && index != choice.layer) || (choice.pass != ANY && pass != choice.pass)) return;
    uint64_t seed =
        ((choice.seed * MAX_DATA_FAMILIES * MAX_DATA_FAMILIES + named->number) * LAYERS + (uint64_t)index) *
            3 +
        (uint64_t)pass;
    (void)draw(&seed, 0, 0);
    const convoy_problem layer =
        varied(in_pass(layer_at(index), (enum convoy_pass)pass), index < TILED_LAYERS, &seed);
    struct conditions conditions = {
        .family = named->family, .only = choice.solver, .wants = is_wanted, .may_find_no_plan = true};
    conditions.constant_filter = draw(&seed, 0, 1);
    conditions.in_place = draw(&seed, 0, 1);
    conditions.compiles = choice.is_whole_sweep && draw(&seed, 0, 100) == 0;
    conditions.one_isa = true;
    conditions.seed = seed;
    char label[2 * NAME_CAPACITY];
    (void)snprintf(label, sizeof label, "data=%s layer=%d pass=%d seed=%llu", named->name, index, pass,
                   (unsigned long long)choice.seed);
    conditions.label = label;
    harness_check(&layer, conditions);
}

static void the_family_is_within_bounds(void **state) {
    const struct named_family *named = *state;
    const bool meets_all = choice.is_whole_sweep || choice.data || choice.layer != ANY;
    uint64_t seed = named->number + choice.seed;
    for (int pass = CONVOY_FORWARD; pass <= CONVOY_BACKWARD_FILTER; pass++) {
        for (int index = 0; meets_all && index < LAYERS; index++) check_layer(named, index, pass);
        if (meets_all) continue;
        check_layer(named, (int)draw(&seed, 0, TILED_LAYERS - 1), pass);
        check_layer(named, (int)draw(&seed, TILED_LAYERS, LAYERS - 1), pass);
    }
}

static struct named_family families[MAX_DATA_FAMILIES];
static size_t family_count;

static bool is_chosen(const struct named_family *named) {
    const struct pattern *const *of = named->family.of;
    return !choice.data || strcmp(choice.data, named->name) == 0 || strcmp(choice.data, of[0]->name) == 0 ||
           strcmp(choice.data, of[1]->name) == 0;
}

static void add_family(const struct pattern *first, const struct pattern *second) {
    assert_true(family_count < MAX_DATA_FAMILIES);
    struct named_family *named = &families[family_count];
    *named = (struct named_family){
        .family = {{first, second}},
        .number = (uint64_t)((first - patterns) * MAX_DATA_FAMILIES + (second - patterns))};
    (void)snprintf(named->name, sizeof named->name, "%s,%s", first->name, second->name);
    family_count += is_chosen(named);
}

static void list_families(void) {
    if (choice.data && strchr(choice.data, ',')) {
        for (const struct pattern *first = patterns; first->name; first++)
            for (const struct pattern *second = patterns; second->name; second++) add_family(first, second);
        return;
    }
    for (const struct pattern *each = patterns + 1; each->name; each++) {
        add_family(each, patterns);
        add_family(patterns, each);
        add_family(each, each);
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const struct family pair = family_of(pairs[i][0], pairs[i][1]);
        add_family(pair.of[0], pair.of[1]);
    }
}

static const char *value_of(const char *argument, const char *key) {
    return strncmp(argument, key, strlen(key)) == 0 ? argument + strlen(key) : NULL;
}

static bool take_argument(const char *argument) {
    const char *value = NULL;
    if (strcmp(argument, "all") == 0) return choice.is_whole_sweep = true;
    if (strcmp(argument, "direct") == 0) return choice.is_direct = true;
    if ((value = value_of(argument, "solver="))) return solver_named(choice.solver = value) != NULL;
    if ((value = value_of(argument, "data="))) return (choice.data = value) != NULL;
    if ((value = value_of(argument, "layer=")))
        return (choice.layer = (int)strtol(value, NULL, 10)) >= 0 && choice.layer < LAYERS;
    if ((value = value_of(argument, "pass=")))
        return (choice.pass = (int)strtol(value, NULL, 10)) >= 0 && choice.pass <= CONVOY_BACKWARD_FILTER;
    if ((value = value_of(argument, "seed="))) choice.seed = strtoull(value, NULL, 10);
    return value != NULL;
}

int main(int argc, char **argv) {
    device_take_argument(&argc, &argv);
    for (int i = 1; i < argc; i++)
        if (!take_argument(argv[i])) {
            print_error("%s is not understood: see the head of uneven_test.c\n", argv[i]);
            return EXIT_FAILURE;
        }
    list_families();
    if (family_count == 0) {
        print_error("no family is named %s: see the table in patterns.c\n", choice.data);
        return EXIT_FAILURE;
    }
    static struct CMUnitTest tests[MAX_DATA_FAMILIES];
    for (size_t i = 0; i < family_count; i++)
        tests[i] =
            (struct CMUnitTest){families[i].name, the_family_is_within_bounds, NULL, NULL, &families[i]};
    return _cmocka_run_group_tests("uneven", tests, family_count, sandbox_enter, sandbox_leave) != 0;
}
