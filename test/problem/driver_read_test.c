/* Reading driver lines: what each flag means, the forms that logs take, and what is refused. */
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "problem/driver/read.h"
#include "test/support/sandbox.h"

/* All that one line gave. */
struct reading {
    struct driver_command command; /* the last */
    int convolutions, others, refusals;
};

static struct reading read_with(const char *text, struct driver_overrides overrides) {
    char line[1024];
    (void)snprintf(line, sizeof line, "%s", text);
    driver_line_prepare(line);
    struct reading reading = {0};
    const char *cursor = line;
    for (enum driver_result result;
         (result = driver_read(&overrides, &cursor, &reading.command)) != DRIVER_END;) {
        reading.convolutions += result == DRIVER_CONVOLUTION;
        reading.others += result == DRIVER_OTHER_OPERATOR;
        reading.refusals += result == DRIVER_REFUSED || result == DRIVER_WRAPPED;
    }
    return reading;
}

static struct reading read_text(const char *text) { return read_with(text, (struct driver_overrides){0}); }

/* The first problem of a line that must hold one valid command. */
static convoy_problem layer_of(const char *text) {
    const struct reading reading = read_text(text);
    if (reading.convolutions != 1 || reading.refusals != 0)
        fail_msg("could not read \"%s\": %s", text, error_text());
    return reading.command.problems[0].layer;
}

static void assert_same_layer(const char *text, const char *plain) {
    const convoy_problem layer = layer_of(text);
    const convoy_problem expected = layer_of(plain);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bytes are what is promised */
    if (memcmp(&layer, &expected, sizeof layer) != 0) fail_msg("\"%s\" differs from \"%s\"", text, plain);
}

static void absent_flags_have_miopens_defaults(void **state) {
    (void)state;
    const struct driver_command command = read_text("conv").command;
    assert_int_equal(command.count, 3);
    assert_int_equal(command.calls, 1);
    for (int pass = 0; pass < PASSES; pass++) {
        const convoy_problem expected = {.size = sizeof expected,
                                         .pass = pass,
                                         .dtype = CONVOY_F32,
                                         .spatial_rank = 2,
                                         .batch = 100,
                                         .in_channels = 3,
                                         .out_channels = 32,
                                         .groups = 1,
                                         .in_size = {32, 32},
                                         .filter_size = {3, 3},
                                         .stride = {1, 1},
                                         .dilation = {1, 1}};
        assert_memory_equal(&command.problems[pass].layer, &expected, sizeof expected);
    }
}

static void each_flag_sets_its_own_field(void **state) {
    (void)state;
    const convoy_problem expected = {.size = sizeof expected,
                                     .pass = CONVOY_BACKWARD_FILTER,
                                     .dtype = CONVOY_BF16,
                                     .spatial_rank = 3,
                                     .transposed = 1,
                                     .batch = 5,
                                     .in_channels = 6,
                                     .out_channels = 9,
                                     .groups = 3,
                                     .in_size = {21, 22, 23},
                                     .filter_size = {2, 3, 4},
                                     .stride = {5, 6, 7},
                                     .dilation = {8, 9, 10},
                                     .pad_begin = {11, 12, 13},
                                     .pad_end = {11, 12, 13},
                                     .output_padding = {14, 15, 16},
                                     .x_layout = CONVOY_CHANNELS_LAST,
                                     .y_layout = CONVOY_CHANNELS_LAST,
                                     .has_bias = 1};
    const char *const spellings[] = {
        "convbfp16 -n 5 -c 6 -k 9 -g 3 -_ 3 -! 21 -H 22 -W 23 -@ 2 -y 3 -x 4 -# 5 -u 6 -v 7 -^ 8 -l 9 -j 10 "
        "-$ 11 -p 12 -q 13 -% 14 -Y 15 -X 16 -m trans -F 4 -I NDHWC -f NCDHW -O NDHWC -b 7",
        "convbfp16 --batchsize 5 --in_channels 6 --out_channels 9 --group_count 3 --spatial_dim 3 --in_d 21 "
        "--in_h 22 --in_w 23 --fil_d 2 --fil_h 3 --fil_w 4 --conv_stride_d 5 --conv_stride_h 6 "
        "--conv_stride_w 7 --dilation_d 8 --dilation_h 9 --dilation_w 10 --pad_d 11 --pad_h 12 --pad_w 13 "
        "--trans_output_pad_d 14 --trans_output_pad_h 15 --trans_output_pad_w 16 --mode trans --forw 4 "
        "--in_layout NDHWC --out_layout NDHWC --bias 1"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const convoy_problem layer = layer_of(spellings[i]);
        assert_memory_equal(&layer, &expected, sizeof layer);
    }
    assert_int_equal(layer_of("convfp16").dtype, CONVOY_F16);
    assert_int_equal(layer_of("convint8").dtype, CONVOY_I8);
    assert_true(read_text("conv -M 0").command.problems[0].allow_tf32);
    assert_false(read_text("conv -M 1").command.problems[0].allow_tf32);
}

static void what_has_no_effect_is_ignored(void **state) {
    (void)state;
    assert_same_layer("conv --in_d 7 --conv_stride_d 0 --dilation_d 0 -y 3 -x 3 -Y 1 -X 2 -g 0", "conv");
    assert_same_layer("conv -n 7 -g -1 -n 2", "conv -n 2");
    assert_same_layer(
        "conv -t 1 -w 2 -i 1 -V 0 -C ${CACHE} -P 1 -s 0 -S -1 -S GemmFwd1x1 -o 0 -d \"my x.bin\" "
        "-e '' -a b.bin -D d.bin -G 1 -r 0.5 -N 1 -& 0 --gpubuffer_check 0 -Z 0 -L 1 -n 2",
        "conv -n 2");
    assert_same_layer(
        "conv --time 0 --wall 1 --iter $N --verify 1 --verification_cache c --printconv 0 --search 1 "
        "--solution 85 --dump_output 1 --in_data x --weights w --in_bias b --dout_data <file> --gpualloc 0 "
        "--pad_val 0 --init_output_nan 1 --tuning_policy 5 -~ 2 --use_hip_graph 1 -J 1 -Q 0 "
        "--math_type -1 -U -1 -R -1 -T -1 -t 1,0.35",
        "conv");
    assert_same_layer("conv -c 8 -N 0 -V 1 -G 1 -P 1 -w 2", "conv -c 8");
    assert_same_layer("convfp32 --conv_stride_0 2 --conv_stride_1 3", "conv -u 2 -v 3");
    assert_same_layer("conv -H 5 -W 6 -H 7", "conv -H 7 -W 6");
    assert_false(read_text("conv -M -1").command.problems[0].allow_tf32);
}

static void types_and_slopes_have_one_form(void **state) {
    (void)state;
    assert_same_layer("conv --in_dtype f16 --fil_dtype f16", "convfp16 --out_dtype f32");
    assert_same_layer("conv --bias_dtype f16 --out_dtype f32 --leaky_slope 0.5", "conv");
    assert_same_layer("conv --activation leaky-relu", "conv --leaky-slope=1e-2 --activation leaky-relu");
    assert_true(layer_of("conv --activation leaky-relu --leaky_slope -.5").leaky_slope == -0.5);
    assert_int_equal(read_text("conv --leaky_slope nan").refusals, 1);
    assert_non_null(strstr(error_text(), "--leaky_slope is \"nan\""));

    const struct reading overridden =
        read_with("convfp16 --out_dtype f32", (struct driver_overrides){.dtype = CONVOY_BF16});
    const convoy_problem *layer = &overridden.command.problems[0].layer;
    assert_true(layer->dtype == CONVOY_BF16 && layer->y_dtype == 0);
}

static void a_pass_has_only_what_it_uses(void **state) {
    (void)state;
    const struct driver_command command =
        read_text("conv -b 1 --scale 1 --residual 1 --activation relu --constant_filter 1").command;
    for (int pass = 0; pass < PASSES; pass++) {
        const struct driver_problem *problem = &command.problems[pass];
        assert_int_equal(problem->layer.activation, pass == CONVOY_FORWARD ? CONVOY_RELU : CONVOY_IDENTITY);
        assert_int_equal(problem->layer.has_scale, pass == CONVOY_FORWARD);
        assert_true(problem->layer.has_residual);
        assert_int_equal(problem->layer.has_bias, pass != CONVOY_BACKWARD_DATA);
        assert_int_equal(problem->constant_filter, pass != CONVOY_BACKWARD_FILTER);
    }
    const struct driver_command two = read_text("conv -F 5").command;
    assert_int_equal(two.count, 2);
    assert_int_equal(two.problems[1].layer.pass, CONVOY_BACKWARD_FILTER);
}

static void pad_modes_replace_the_padding(void **state) {
    (void)state;
    assert_same_layer("conv -p 2 -q 2 -z valid", "conv");
    assert_same_layer("conv -y 5 -x 4 -p 9 -z same", "conv -y 5 -x 4 -p 2 -q 1");
    assert_same_layer("conv -H 8 -W 9 -u 2 -v 2 -z same", "conv -H 8 -W 9 -u 2 -v 2 -p 0 -q 1");
    assert_same_layer("conv -l 3 -z same", "conv -l 3 -p 3 -q 1");
}

static void chwn_is_strides_that_follow_the_batch(void **state) {
    (void)state;
    const char *line = "conv -n 2 -c 3 -H 5 -W 7 -k 4 -I CHWN -f CHWN";
    assert_same_layer(line, "conv -n 2 -c 3 -H 5 -W 7 -k 4 --in_strides 1,70,14,2 --fil_strides 1,36,12,4");
    const struct reading larger = read_with(line, (struct driver_overrides){.has_batch = true, .batch = 10});
    assert_int_equal(larger.command.problems[0].layer.x_strides[1], 350);
}

static void the_logger_gives_one_groups_channels_for_a_transposed_layer(void **state) {
    (void)state;
    assert_int_equal(layer_of("[LogCmdConvolution] MIOpenDriver conv -c 8 -k 3 -g 4 -m trans").out_channels,
                     12);
    assert_int_equal(layer_of("[LogCmdConvolution] MIOpenDriver conv -c 8 -k 4 -g 4").out_channels, 4);
    assert_int_equal(layer_of("MIOpenDriver conv -c 8 -k 4 -g 4 -m trans").out_channels, 4);
}

static void a_search_is_not_a_call(void **state) {
    (void)state;
    assert_int_equal(read_text("Command [LogCmdFindConvolution] MIOpenDriver conv").command.calls, 0);
    assert_int_equal(read_text("Command [LogCmdConvolution] MIOpenDriver conv").command.calls, 1);
}

static void every_form_gives_the_same_layer(void **state) {
    (void)state;
    static const char *const forms[] = {
        "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 2 -c 8 -I NHWC",
        "MIOpen(HIP)   7.125: Command [LogCmdFindConvolution] MIOpenDriver.exe conv -n 2 -c 8 -I NHWC",
        " 40%|##  | 2/5 [00:01]MIOpen: Command [LogCmdConvolution] MIOpenDriver conv -n 2 -c 8 -I NHWC",
        "miopenConvolutionForward: ./bin/MIOpenDriver conv -n 2 -c 8 -I NHWC -t 1",
        "MIOpenDriver: conv -n 2 -c 8 -I NHWC",
        "root@box:~# MIOPEN_FIND_MODE=1 /opt/rocm/bin/MIOpenDriver conv -n 2 -c 8 -I NHWC 2>&1 | tee log",
        "PS C:\\rocm> .\\MIOpenDriver.exe conv -n 2 -c 8 -I NHWC > out.txt",
        "$ conv -n 2 -c 8 -I NHWC;",
        "conv1: srun -n 1 -c 4 MIOpenDriver conv -n 2 -c 8 -I NHWC",
        "convoy run conv -n 2 -c 8 -I NHWC",
        "conv -n 2 -c 8 -I NHWC # -n 5",
        "conv -n 2 '-#' 1 -\\! 4 -c 8 -I NHWC",
        "conv -n 2 \n> -c \n 8 -I NHWC \n",
        "\033[1;32mconv\033[0m -n \033[31m2\033[m -c 8 -I NHWC\033[K",
        "MIOPENDRIVER CONV --BATCHSIZE 2 --In-Channels 8 -I nhwc -m CONV",
        "conv --batchsize=2 -c=8 --in_layout=\"NHWC\"",
        "conv -n2 -c +8 -I NHWC",
        "\tconv\t-n\t2  -c 8 -I NHWC ",
        "Try `MIOpenDriver conv -n 2 -c 8 -I NHWC`",
        "bash -c \"MIOpenDriver conv -n 2 -c 8 -I NHWC\"",
        u8"\ufeffconv\u00a0-n\u202f2 -c\u200b 8 -I NHWC",
        u8"conv \u2014batchsize 2 \u2013c \u20188\u2019 \u2212I \u201cNHWC\u201d",
        "conv\xa0\x96n 2 -c 8 -I \x93NHWC\x94",
        "con\xadv \xc2\x96n 2 -c 8 -I NHWC",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) assert_same_layer(forms[i], "conv -n 2 -c 8 -I NHWC");
}

static void a_command_ends_at_the_mark_that_closes_it(void **state) {
    (void)state;
    static const char *const marks[][2] = {{"`", "`"},
                                           {"``", "``"},
                                           {"\"", "\""},
                                           {"'", "'"},
                                           {"*", "*"},
                                           {"**", "**"},
                                           {"_", "_"},
                                           {"__", "__"},
                                           {"**`", "`**"},
                                           {"(", ")"},
                                           {"[", "](link)"},
                                           {"(\"", "\")"},
                                           {u8"\u201c", u8"\u201d"},
                                           {"{\"command\":\"", "\"}"}};
    static const char *const commands[] = {
        "conv -n 2 -I NHWC -F 1", "./bin/MIOpenDriver conv -F 1 -I NHWC -n 2",
        "MIOpenDriver conv -m \"conv\" -_ 2 --in_layout='NHWC' -e '' -C $(cache) -d \"my x.bin\" -n 2 -F 1"};
    static const char *const prose[][2] = {{"", ""},
                                           {"", ","},
                                           {"", " -- slow"},
                                           {"", u8"\u2014slow"},
                                           {"* It's slow: try ", ", and see."},
                                           {"(((((((((Run ", " twice"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (size_t j = 0; j < COUNT_OF(commands); j++)
            for (size_t k = 0; k < COUNT_OF(prose); k++) {
                char line[256];
                (void)snprintf(line, sizeof line, "%s%s%s%s%s", prose[k][0], marks[i][0], commands[j],
                               marks[i][1], prose[k][1]);
                assert_same_layer(line, commands[0]);
            }
    assert_same_layer("Run `MIOpenDriver conv`, and see.", "conv");
    assert_same_layer("\"MIOpenDriver conv\" -n 2", "conv -n 2");
    assert_same_layer("\"C:\\Program Files\\MIOpenDriver.exe\" conv -n 2 -m \"conv\"", "conv -n 2");

    const struct reading several =
        read_text("Unlike `MIOpenDriver pool -n 1`, both `conv -n 2` and \"conv -n 3; conv -n 4\" fail.");
    assert_true(several.convolutions == 3 && several.others == 1 && several.refusals == 0);
    assert_int_equal(several.command.problems[0].layer.batch, 4);
    assert_int_equal(read_text("Try `conv -n`, and see.").refusals, 1);
    assert_int_equal(read_text("conv -n 2*, and see.").refusals, 1);
}

static void a_line_may_hold_several_commands(void **state) {
    (void)state;
    const struct reading reading =
        read_text("MIOpenDriver conv -n 1; MIOpenDriver pool -n 2 && conv -n x; MIOpenDriver conv -n 4");
    assert_int_equal(reading.convolutions, 2);
    assert_int_equal(reading.others, 1);
    assert_int_equal(reading.refusals, 1);
    assert_int_equal(reading.command.problems[0].layer.batch, 4);
}

static void other_output_is_passed_over(void **state) {
    (void)state;
    static const char *const lines[] = {"",
                                        "```bash",
                                        "# MIOpenDriver conv -n 2",
                                        "conv layer 3 took 5 ms",
                                        "conv1 -n 2",
                                        "convert -c 3 -k 2 a.png",
                                        "iconv -f UTF-8 -t UTF-16 -c",
                                        "convf16 is a type",
                                        "conv1.weight: -0.5 - 3",
                                        "srun -n 8 -c 4 python train.py",
                                        "./bench.sh -n 2 -c 8 -H 9 -k 8",
                                        "the conv with -n 2 -c 8 is slow",
                                        "pool -n 2 -c 8 -H 9 -W 9 -y 2 -x 2",
                                        "CBAInfer -n 2 -c 8 -H 9 -W 9 -k 8",
                                        "-m pytest -x tests",
                                        "  --batchsize  -n  Mini-batch size",
                                        "MIOpenDriver -h",
                                        "python train.py --model conv -n 5",
                                        "MIOpenDriver is not installed",
                                        "MIOpenDriver --version",
                                        "\033"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const struct reading reading = read_text(lines[i]);
        if (reading.convolutions || reading.others || reading.refusals) fail_msg("\"%s\" was read", lines[i]);
    }
    assert_int_equal(read_text("MIOpenDriver CBAInfer -F 4 -n 1").others, 1);
    assert_int_equal(read_text("./bin/MIOpenDriver bnormfp16 -n 1").others, 1);
    assert_int_equal(read_text("MIOpenDriver CBAInferfp16 -n 1 -c 2 -H 3 -W 4 -k 5").others, 1);
    assert_int_equal(read_text("MIOpenDriver rnn_seq -n 1 -W 2 -H 3 -k 4 -c 0").others, 1);
    assert_int_equal(read_text("MIOpenDriver conv --help | less").others, 1);
}

/* Of the kinds that people paste into reports of bugs. */
static void odd_commands_mean_what_they_do_to_miopen(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"./MIOpenDriver conv", "conv -n 100 -F 0"},
        {"./MIOpenDriver conv -x 12 -y 4 -W 90 -H 30 -F 0 -m trans -S 0 -w 2 -F 4 -w 1",
         "conv -H 30 -W 90 -y 4 -x 12 -m trans -F 4"},
        {"MIOpenDriver convfp16 --spatial_dim 2 --in_d 1 --fil_d 1 --pad_d 0 --conv_stride_d 0 --dilation_d "
         "0 "
         "--trans_output_pad_d 0 --pad_mode default --mode conv --fil_layout NCHW --batchsize 3 --forw 2",
         "convfp16 -n 3 -F 2"},
        {"MIOpenDriver convint8 --spatial_dim 3 -I NCDHW -f NCDHW -O NCDHW -F 1 -C ${CHECKS} -n 3",
         "convint8 -_ 3 -F 1 -n 3"},
        {"MIOpenDriver conv --spatial_dim 3 -c 1 -k 1 -F 4 -S ConvDirectNaiveConvWrw",
         "conv -_ 3 -c 1 -k 1 -F 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_same_layer(cases[i][0], cases[i][1]);
        assert_int_equal(read_text(cases[i][0]).command.count, i == 0 ? PASSES : 1);
    }
    /* It is planning that declines this pass. */
    const convoy_problem gradient = layer_of("convint8 -y 1 -x 1 -p 2 -q 2 -F 2");
    assert_true(gradient.dtype == CONVOY_I8 && gradient.pass == CONVOY_BACKWARD_DATA);
    const convoy_problem huge =
        layer_of("convint8 -_ 3 -n 1 -c 512 -k 1 --in_d 128 -H 400 -W 400 -@ 1 -y 1 -x 1 -F 1");
    assert_true(huge.in_channels * huge.in_size[0] * huge.in_size[1] * huge.in_size[2] > UINT32_MAX);
}

static void assert_refused(const char *line, const char *cause) {
    error_set("no error");
    const struct reading reading = read_text(line);
    if (reading.refusals != 1 || reading.convolutions != 0 || !strstr(error_text(), cause))
        fail_msg("\"%s\" gave \"%s\"", line, error_text());
}

static void a_refusal_names_the_flag(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"conv -n two", "-n is \"two\""},
        {"conv --batchsize 1,024", "--batchsize is \"1,024\""},
        {"conv -H 2.5", "-H is \"2.5\""},
        {"conv -n", "-n has no value"},
        {"conv -n -c 3", "-n has no value"},
        {"conv -n 1 024", "\"024\" stands where a flag should"},
        {"conv -n -1", "-n is -1"},
        {"conv -u 0", "-u is 0"},
        {"conv -F 8", "-F is too large"},
        {"conv -W 99999999999999999999", "-W is too large"},
        {"conv -n 99999999 -H 99999999 -W 99999999", "overflows"},
        {"conv -c 8 -k 6 -g 4", "-k is 6"},
        {"conv -W 4 -x 3 -j 2", "no output: the filter (-x 3)"},
        {"conv -m trans -H 4 -y 1 -p 2", "no output: -p 2"},
        {"conv  -m trans  -W 6 -H 6 -x 1 -y 1 -p 3 -q 3 -F 0", "no output: -p 3"},
        {"conv -m deconv", "-m is \"deconv\", but must be one of: conv, trans"},
        {"conv -I NCHWc", "-I is"},
        {"conv --spatial_dim 1 -H 9", "-H must be 1"},
        {"conv --in_strides 1,2,3", "--in_strides has 3"},
        {"conv --in_strides 1,2,3,4,5,6", "--in_strides is"},
        {"conv -F 1 --out_strides 0,0,0,0", "overlap"},
        {"conv -Z 1", "-Z (--tensor_vect)"},
        {"conv -L 4", "-L (--vector_length)"},
        {"conv --in_cast_type fp8", "-U (--in_cast_type)"},
        {"convfp8 -n 2", "convfp8 is not supported"},
        {"  -k 8 -F 1", "-k belongs to no command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(cases[i][0], cases[i][1]);
}

static void a_slip_gives_no_other_layer(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"conv -c 8 --grups 4", "--grups is an unknown flag"},
        {"conv -c 8 --quiet", "--quiet is an unknown flag"},
        {"conv -K 8", "-K is an unknown flag (the case"},
        {"conv -S --grups=4", "-S has no value"},
        {"conv -N 8", "-N is \"8\", but means --init_output_nan"},
        {"conv -N 1 -c 8", "-n is absent"},
        {"conv -C 8", "-C is the number 8"},
        {"conv -d 2", "-d is the number 2"},
        {"conv -h 9", "-h means --help"},
        {"conv -w 9", "-w is \"9\""},
        {"conv -H 2 -w 2 -y 1 -x 1", "-W is absent"},
        {"conv -G 4", "-G is \"4\""},
        {"conv -s 2", "-s is \"2\""},
        {"conv -u 2 -V 2", "-V is \"2\""},
        {"conv -l 2 -J 2", "-J is \"2\""},
        {"conv -P 1 -q 1", "-p is absent"},
        {"conv -P 1 -Q 1", "-p is absent"},
        {"conv -y 5 -X 5", "-x is absent"},
        {"conv -Y 1 -X 1", "-y is absent"},
        {"conv -i NHWC", "-i is \"NHWC\""},
        {"conv -t 1-g 4", "-t is \"1-g\""},
        {"conv -H 9 -H 9", "-H is given twice and -W is absent"},
        {"conv -x 1 -x 7", "-x is given twice and -y is absent"},
        {"convf16 -n 2", "\"convf16\" is no type"},
        {"convbf16 --batchsize=2", "\"convbf16\" is no type"},
        {"run it as cnovfp16 -n 2", "\"cnovfp16\" is no type"},
        {"$ covn -n 2 -c 8", "\"covn\" is no type"},
        {"Conv2d -n 2 -c 8", "\"Conv2d\" is no type"},
        {"conv-n 2 -c 8 -k 4", "\"conv-n\" is no type"},
        {"convfp16-n 2 -c 8 -k 4", "\"convfp16-n\" is no type"},
        {"./MIOpenDrive rconv -c 8 -k 4 -H 9", "\"rconv\" is no type"},
        {"./MIOpenDriverconv -n 2 -c 8", "must be followed by conv"},
        {"convhalf -c 8 -k 4 -H 9", "\"convhalf\" is no type"},
        {"MIOpenDriver cnov -n 2", "\"cnov\" is no type"},
        {"MIOpenDriver fp16 -c 8 -k 4 -H 9", "\"fp16\" is no type"},
        {"MIOpenDriver convf16 -n 2", "convf16 is not supported"},
        {"MIOpenDriver -n 2 -c 8", "must be followed by conv"},
        {"conv fp16 -n 2 -c 8", "\"fp16\" follows conv"},
        {"conv n 2 -c 8 -k 4", "\"n\" follows conv"},
        {"$ conv --bachsize 2 -c 8 -k 4", "\"--bachsize\" follows conv"},
        {"-t 1 --in_layout NHWC", "-t belongs to no command"},
        {"k 8 -F 1", "-F belongs to no command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(cases[i][0], cases[i][1]);
    const struct reading both = read_text("convf16 -n 2; conv -n 3");
    assert_true(both.refusals == 1 && both.convolutions == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_flags_have_miopens_defaults),
        cmocka_unit_test(each_flag_sets_its_own_field),
        cmocka_unit_test(what_has_no_effect_is_ignored),
        cmocka_unit_test(types_and_slopes_have_one_form),
        cmocka_unit_test(a_pass_has_only_what_it_uses),
        cmocka_unit_test(pad_modes_replace_the_padding),
        cmocka_unit_test(chwn_is_strides_that_follow_the_batch),
        cmocka_unit_test(the_logger_gives_one_groups_channels_for_a_transposed_layer),
        cmocka_unit_test(a_search_is_not_a_call),
        cmocka_unit_test(every_form_gives_the_same_layer),
        cmocka_unit_test(a_command_ends_at_the_mark_that_closes_it),
        cmocka_unit_test(a_line_may_hold_several_commands),
        cmocka_unit_test(other_output_is_passed_over),
        cmocka_unit_test(odd_commands_mean_what_they_do_to_miopen),
        cmocka_unit_test(a_refusal_names_the_flag),
        cmocka_unit_test(a_slip_gives_no_other_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
