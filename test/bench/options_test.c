#include <stdlib.h>

#include "bench/options.h"
#include "test/support/sandbox.h"

static convoy_status parse(char **words, struct options *options) {
    int count = 0;
    while (words[count]) count++;
    return options_parse(count, words, options);
}

static void options_may_follow_workloads(void **state) {
    (void)state;
    char *words[] = {"bench", "a", "--threads", "all", "-", "--pass=all", "--against-batch", "10", NULL};
    struct options options;
    assert_ok(parse(words, &options));
    assert_int_equal(options.series_count, 1);
    assert_int_equal(options.threads[0], 0);
    assert_int_equal(options.pass, ANY_PASS);
    assert_int_equal(options.batch_factor, 10);
    assert_int_equal(options.workloads.count, 2);
    assert_string_equal(options.workloads.words[1], "-");
}

static void an_error_names_the_option(void **state) {
    (void)state;
    static const struct {
        char *option, *value, *words;
    } cases[] = {
        {"--threads", "0", "--threads is \"0\""},
        {"--threads", "1,2,3", "one or two counts"},
        {"--threads", "", "one or two counts"},
        {"--pass", "sideways", "backward-filter, all"},
        {"--batch", "4x", "--batch is \"4x\""},
        {"--rounds", "99999999999999999999", "--rounds is"},
        {"--seconds", "nan", "--seconds is"},
        {"--find-mode", "quick", "--find-mode is"},
        {"--layers", NULL, "--layers needs a value"},
        {"--colour", NULL, "no option --colour"},
        {"--dtype", "i32", "f32, f16, bf16"},
        {"--layout", "chwn", "nchw, nhwc"},
        {"-xy", NULL, "no option -x"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct options options;
        assert_error(parse((char *[]){"bench", cases[i].option, cases[i].value, NULL}, &options),
                     CONVOY_INVALID, cases[i].words);
    }
}

static void assert_settings(char **words, const char *expected) {
    struct options options;
    assert_ok(parse(words, &options));
    cJSON *description = json_create();
    options_describe(&options, description);
    char *settings = cJSON_PrintUnformatted(cJSON_GetObjectItem(description, "settings"));
    assert_string_equal(settings, expected);
    cJSON_free(settings);
    cJSON_Delete(description);
}

static void only_settings_that_are_not_the_default_are_listed(void **state) {
    (void)state;
    assert_settings((char *[]){"bench", "--find-mode", "4", NULL}, "{}");
    setenv("CONVOY_SOLVERS", "cpu.gemm", 1);
    assert_settings((char *[]){"bench", "--find-mode", "1", "--db", "tuned.sqlite", NULL},
                    "{\"find_mode\":\"NORMAL\",\"user_db\":\"tuned.sqlite\",\"solvers\":\"cpu.gemm\"}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_may_follow_workloads),
        cmocka_unit_test(an_error_names_the_option),
        SANDBOXED(only_settings_that_are_not_the_default_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
