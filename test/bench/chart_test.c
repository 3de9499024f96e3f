#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/report/chart.h"
#include "test/bench/example.h"
#include "test/support/sandbox.h"

/* The caller frees the text. */
static char *draw(const struct results *results) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    assert_non_null(out);
    chart_write(results, out);
    assert_int_equal(fclose(out), 0);
    return text;
}

/* The number after `key`, in the last element that holds `mark`. Each element has a line of its own. */
static double number_in(const char *svg, const char *mark, const char *key) {
    const char *element = svg;
    for (const char *found = svg; (found = strstr(found, mark)); found++) element = found;
    while (element > svg && element[-1] != '\n') element--;
    assert_ptr_not_equal(element, svg);
    return strtod(strstr(element, key) + strlen(key), NULL);
}

static void bars_are_to_the_scale_of_the_line_at_one(void **state) {
    (void)state;
    const double speeds[] = {0.1, 1, 2.75, 300};
    for (size_t i = 0; i < sizeof speeds / sizeof *speeds; i++) {
        struct layer_result layer = example_layer(CONVOY_FORWARD, 1, (double[]){1, speeds[i], 1, 1});
        const struct results results = example_results(&(struct workload_result){"a", &layer, 1}, 1);
        char *svg = draw(&results);
        const double left = number_in(svg, "class=\"series0\"", " x=\"");
        const double bar = number_in(svg, "class=\"series0\"", " width=\"");
        const double unit = number_in(svg, "class=\"par\"", " d=\"M") - left;
        assert_true(fabs(bar / speeds[i] - unit) < 1);
        assert_true(left + fmax(bar, unit) < number_in(svg, "class=\"card\"", " width=\""));
        free(svg);
    }
}

static void the_chart_says_what_was_measured(void **state) {
    (void)state;
    struct layer_result layers[] = {example_layer(CONVOY_FORWARD, 1, (double[]){1, 8, 1, 1}),
                                    example_layer(CONVOY_FORWARD, 1, (double[]){2, 1, 1, 1})};
    struct workload_result workloads[] = {{"<a&b>", &layers[0], 1}, {"c", &layers[1], 1}};
    const struct results results = example_results(workloads, 2);
    char *svg = draw(&results);
    const char *const expected[] = {
        ">&#60;a&#38;b&#62;<", ">geometric mean<", ">8.00<",     ">0.50<",       ">2.00<",
        ">1 thread<",          ">2 threads<",      "Ours 1.2.3", "Theirs 4.5.6", "A processor"};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        if (!strstr(svg, expected[i])) fail_msg("the chart lacks %s", expected[i]);
    free(svg);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bars_are_to_the_scale_of_the_line_at_one),
        cmocka_unit_test(the_chart_says_what_was_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
