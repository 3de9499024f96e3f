/* Other tools' logs. Each sample must give just what some driver lines give. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arithmetic.h"
#include "base/text/append.h"
#include "test/cli/program.h"

#define LAYER "conv -n 2 -c 8 -H 10 -W 12 -k 4 -y 3 -x 3"
#define NHWC " -I NHWC -f NHWC -O NHWC"
#define SIZES "mb2_ic8oc4_ih10oh8kh3sh1dh0ph0_iw12ow10kw3sw1dw0pw0"

struct example {
    const char *log, *meaning; /* driver lines, or words of the error */
};

static void assert_means(const char *log, const char *driver_lines) {
    write_text("expected", driver_lines);
    char *expected = cJSON_PrintUnformatted(json_at(convoy(0, "problems --json expected")->json, "problems"));
    write_text("log", log);
    assert_json(convoy(0, "problems --json log"), "problems", expected);
    cJSON_free(expected);
}

/* The line after a bad one is still read. */
static void assert_refused(const char *log, const char *words) {
    char text[4096] = "";
    APPEND(text, "%s\nconv -n 77 -F 1\n", log);
    write_text("log", text);
    const struct result *result = convoy(1, "problems --json log");
    assert_mentions(result->err, words);
    assert_json(result, "input/errors", "1");
    assert_int_equal(problem_count(result), 1);
}

#define ASSERT_EACH(check, ...) \
    for (const struct example *each = (const struct example[]){__VA_ARGS__, {NULL, NULL}}; each->log; \
         each++) \
    check(each->log, each->meaning)

/* ---- oneDNN ---- */

#define VERBOSE "onednn_verbose,v1,primitive,exec,cpu,"
#define PLAIN \
    "src:f32::blocked:abcd::f0 wei:f32:a:blocked:Acdb8a::f0 bia:undef::undef::: dst:f32::blocked:abcd::f0"
#define FORWARD(attributes, sizes) \
    VERBOSE "convolution,jit:avx2,forward_training," PLAIN "," attributes ",alg:convolution_direct," sizes \
            ",0.02\n"

static void verbose_lines_of_every_release_are_read(void **state) {
    (void)state;
    ASSERT_EACH(
        assert_means,
        {VERBOSE "convolution,jit:avx512_core,forward_inference,src:f32::blocked:acdb::f0 "
                 "wei:f32:a:blocked:Acdb16a::f0 bia:undef::undef::: "
                 "dst:f32::blocked:acdb::f0,,alg:convolution_direct," SIZES ",0.02",
         LAYER NHWC " -F 1"},
        {"[rank 3] "
         "onednn_verbose,1693.5,primitive,exec,gpu:0,convolution,ocl:ref,backward_weights,src_bf16:a:blocked:"
         "acdb::f0 wei_f32:a:blocked:abcd::f0 bia_f32::blocked:a::f0 "
         "dst_bf16:a:blocked:acdb::f0,,alg:convolution_direct," SIZES ",1e-3",
         LAYER " -F 4 -b 1 --dtype bf16 --fil_dtype f32 --bias_dtype f32"},
        {"dnnl_verbose,exec,cpu,convolution,jit_int8:avx2,forward_inference,src_u8::blocked:acdb:f0 "
         "wei_s8::blocked:ABcd4b16a4b:f0 bia_s32::blocked:a:f0 "
         "dst_u8::blocked:acdb:f0,oscale:2;post_ops:'sum;eltwise_relu;';,alg:convolution_direct," SIZES
         ",0.5",
         LAYER NHWC
         " -F 1 -b 1 --dtype u8 --fil_dtype i8 --out_dtype u8 --scale 1 --residual 1 --activation relu"},
        {"mkldnn_verbose,exec,convolution,jit:avx2,backward_data,fsrc:nChw8c fwei:gOIhw8i8o fbia:undef "
         "fdst:nChw8c,alg:convolution_direct,mb2_g2ic8oc4_ih10oh8kh3sh1dh0ph0_iw12ow10kw3sw1dw0pw0,0.1",
         LAYER " -g 2 -F 2"},
        {VERBOSE "convolution,jit:avx2,forward_training,src:f32::blocked:acdb:1920x1x192x16:f0 "
                 "wei:f32:a:blocked:Acdb8a::f0 bia:undef::undef::: "
                 "dst:f32::blocked:abcd::f0,,alg:convolution_direct," SIZES ",0.02",
         LAYER " -F 1 --in_strides 1920,1,192,16"});
}

static void the_size_of_y_gives_the_padding_at_the_end(void **state) {
    (void)state;
    ASSERT_EACH(assert_means,
                {FORWARD("", "mb1_ic3oc8_ih224oh112kh7sh2dh0ph3_iw224ow112kw3sw2dw0pw0"),
                 "conv -n 1 -c 3 -k 8 -H 224 -W 224 -y 7 -x 3 -u 2 -v 2 -p 3 --pad_end_w 1 -F 1"},
                {FORWARD("", "mb1_ic3oc8_ih1oh1kh1sh1dh0ph0_iw50ow50kw3sw1dw3pw8"),
                 "conv -n 1 -c 3 -k 8 --spatial_dim 1 -W 50 -x 3 -j 4 -q 8 --pad_end_w 0 -F 1"},
                {VERBOSE
                 "deconvolution,brg:avx2,forward_training," PLAIN
                 ",,alg:deconvolution_direct,g2mb2_ic32oc8_ih8oh16kh3sh2dh0ph1_iw8ow14kw3sw2dw0pw1,0.3",
                 "conv -m trans -n 2 -c 32 -k 8 -g 2 -H 8 -W 8 -u 2 -v 2 -p 1 -q 1 -Y 1 --pad_end_w 2 -F 1"});
}

static void post_ops_become_the_epilogue_as_far_as_they_fit(void **state) {
    (void)state;
    ASSERT_EACH(assert_means,
                {FORWARD("attr-scratchpad:user attr-post-ops:eltwise_relu:0.125", SIZES),
                 LAYER " -F 1 --activation leaky-relu --leaky_slope 0.125"},
                {FORWARD("attr-post-ops:binary_add:f32:15:abcd+eltwise_clip_v2:0:6", SIZES),
                 LAYER " -F 1 --residual 1 --activation relu6"},
                {FORWARD("attr-post-ops:eltwise_swish:1+sum", SIZES), LAYER " -F 1 --activation silu"},
                {FORWARD("attr-post-ops:binary_add:f32:2+eltwise_relu", SIZES), LAYER " -F 1"});
}

static void only_what_runs_counts_as_a_call(void **state) {
    (void)state;
    assert_means(
        "onednn_verbose,v1,primitive,info,template:operation,engine,primitive\n"
        "onednn_verbose,v1,primitive,create:dispatch,convolution,cpu,convolution,brgconv:avx2,unsupported "
        "isa\n"
        "onednn_verbose,v1,primitive,create:cache_miss,cpu,convolution,jit:avx2,forward_training," PLAIN
        ",,alg:convolution_direct," SIZES ",2\n"
        "onednn_verbose,v1,graph,exec,cpu,100002,convolution_post_ops,conv;relu,,in0_f32:0:strided,fpm:"
        "strict,conv_fwd,dnnl_backend,0.1\n" VERBOSE
        "reorder,jit:uni,undef,src:f32::blocked:abcd::f0 dst:f32::blocked:acdb::f0,,,2x8x10x12,0.01" FORWARD(
            "", SIZES) FORWARD("", SIZES),
        LAYER " -F 1 --calls 2");
    assert_json(convoy(0, "problems --json log"), "input/skipped", "1");
}

static void a_damaged_verbose_line_is_reported(void **state) {
    (void)state;
    ASSERT_EACH(assert_refused,
                {VERBOSE "convolution,jit:avx2,forward_training," PLAIN
                         ",,alg:convolution_direct,mb2_ic8oc4_ih10oh8kh3sh1dh0ph0_iw12",
                 "log:1: the descriptor lacks ow"},
                {VERBOSE "convolution,jit:avx2,forward_training," PLAIN
                         ",,alg:convolution_direct,mb2_ic8oc4_ih10oh8kh3sh1dh0ph0",
                 "lacks iw"},
                {VERBOSE "convolution,jit:avx2,forward_training,src:f32::blo", "lacks its tensors"},
                {VERBOSE "convolution,jit:avx2,forward_training,src:f8_e4m3::blocked:abcd::f0,," SIZES,
                 "\"f8_e4m3\" is not supported"},
                {FORWARD("attr-post-ops:dw:k3s1p1", SIZES), "depthwise convolution as a post-op"},
                {FORWARD("", "mb2_ic8oc4_ih10oh3kh3sh1dh0ph0_iw12ow10kw3sw1dw0pw0"),
                 "the output's height is 3, but an input of 10 gives at least 8"});
}

/* ---- benchdnn ---- */

static void a_descriptor_may_leave_much_out(void **state) {
    (void)state;
    ASSERT_EACH(
        assert_means,
        {"--conv --dir=FWD_I --dt=f32 mb2ic8ih10iw12oc4oh8ow10kh3kw3ph0pw0n\"stem\"", LAYER " -F 1"},
        {"ic8ih10oc4kh3", "conv -n 2 -c 8 -H 10 -W 10 -k 4 -F 1 -b 1"},
        {"g4_mb1_ic8id6_oc4od6_kd3dd1n\"net:block*3\"",
         "conv -n 1 -c 8 -k 4 -g 4 -_ 3 --in_d 6 -H 6 -W 6 --pad_d 2 -p 2 -q 2 --dilation_d 2 -l 2 -j 2 -F 1 "
         "-b 1 --calls 3"},
        {"./benchdnn --mode=P --deconv --dir=BWD_D mb1ic8iw5oc4kw4sw2pw1",
         "conv -m trans -n 1 -c 8 -k 4 -_ 1 -W 5 -x 4 -v 2 -q 1 -F 2"},
        {"0:PASSED (3 ms) __REPRO: --conv --dir=FWD_I --cfg=u8s8f32 --stag=axb --dtag=nhwc "
         "--attr-oscale=common:2 ic8ih10iw12oc4kh3kw3",
         LAYER NHWC " -F 1 --dtype u8 --fil_dtype i8 --out_dtype f32 --scale 1"},
        {"perf,cpu,jit:avx2,\"a*2\",--conv --dir=FWD_D ic8ih10iw12oc4kh3kw3,0.23,1.5", LAYER " -F 1"});
}

static void options_last_and_their_lists_multiply(void **state) {
    (void)state;
    assert_int_equal(mkdir(sandbox_path("inputs"), 0700), 0);
    write_text("inputs/shapes", "# ic1ih1oc1kh1\nic8ih10iw12oc4kh3kw3  # a comment\n");
    write_text("inputs/set", "--dir=FWD_D, \\\n      BWD_WB\n--mb=0,5 --batch=shapes\n");
    assert_means(
        "--batch=inputs/set\n--reset --dt=bf16\n--batch=inputs/shapes\n--pool mb2ic8ih10kh3\nmb2ic8ih10oc8\n",
        LAYER " -F 1\n" LAYER " -F 4 -b 1\n" LAYER " -F 1 -n 5\n" LAYER " -F 4 -b 1 -n 5\n" LAYER
              " -F 1 -b 1 --dtype bf16 --bias_dtype f32");
}

static void a_bad_descriptor_or_option_is_reported(void **state) {
    (void)state;
    ASSERT_EACH(assert_refused, {"mb2ic8ih10oc4", "lacks kh"}, {"mb2ic8ih10oc4kh3xh1", "from \"xh1\" on"},
                {"g3ic8ih10oc4kh3", "3 groups do not divide 8 input and 4 output channels"},
                {"ic8ih99999999999999999999oc4kh3", "must be from 1 to 2147483647"},
                {"--dir=FWD,UP ic8ih10oc4kh3", "--dir is \"FWD\""},
                {"--dt=f32:f32 ic8ih10oc4kh3", "--dt is \"f32:f32\""},
                {"--strides=800x100x10x1:: ic8ih10oc4kh3", "--strides is not supported"},
                {"--batch=absent", "--batch names ./absent: No such file"}, {"--batch=.", "no regular file"});
}

static void a_short_file_cannot_stand_for_endless_work(void **state) {
    (void)state;
    write_text("self", "--batch=self\n");
    assert_mentions(convoy(1, "problems self")->err, "nested deeper than the limit of 8");

    write_text("a", "--batch=b --batch=b --batch=b --batch=b --batch=b --batch=b --batch=b --batch=b\n");
    for (char name[] = "b"; *name < 'h'; ++*name) {
        char text[256] = "";
        for (int i = 0; i < 8; i++) APPEND(text, "--batch=%c\n", *name + 1);
        write_text(name, text);
    }
    write_text("h", "ic8ih10oc4kh3\n");
    const struct result *result = convoy(1, "problems --json a");
    assert_mentions(result->err, "expand to more than the limit of 250000");
    assert_json(result, "input/errors", "1");

    assert_refused("--mb=,,,,,,,,,,,,,,,, --dt=,,,,,,,,,,,,,,,, --dir=,,,,,,,,,,,,,,,, "
                   "--stag=,,,,,,,,,,,,,,,, --dtag=,,,,,,,,,,,,,,,, ic8ih10oc4kh3",
                   "expand to more");
}

/* ---- MIOpen ---- */

static void a_key_of_a_backward_pass_goes_from_y_to_x(void **state) {
    (void)state;
    ASSERT_EACH(
        assert_means, {"8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-FP32-F", LAYER " -F 1"},
        {"4-8-10-3x3-8-10-12-2-0x0-1x1-1x1-0-NHWC-NCHW-NCHW-FP16-B_g2=ConvAsm:0.1,0,"
         "miopenConvolutionBwdDataAlgoDirect",
         LAYER " -F 2 -g 2 --dtype f16 -O NHWC"},
        {"MIOpen(HIP): Info2 [FindRecord] Looking for key "
         "4-2-4-5-1x3x3-8-3-7-9-2-0x1x1-2x2x2-1x1x1-0-NCDHW-BF16-W in file x",
         "convbfp16 -_ 3 -n 2 -c 8 -k 4 --in_d 3 -H 7 -W 9 --fil_d 1 -p 1 -q 1 --conv_stride_d 2 -u 2 -v 2 "
         "-F 4"},
        {"8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-INT8INT8FP32-F", LAYER " -F 1 --dtype i8 --out_dtype f32"},
        {"2x8x10x12x1x3x3x1x4x2x0x0x0x1x1x0x1x1x0x0x1xNHWCxFP32xF=ConvBinWinogradRxS:64", LAYER NHWC " -F 1"},
        {"2x64x112x112x1x7x7x1x3x16x3x3x0x2x2x0x1x1x0x0x1xNCHWxFP32xW=Solver:1,2",
         "conv -n 16 -c 3 -k 64 -H 224 -W 224 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 4"},
        {"3x8x10x12x6x3x3x1x4x2x0x0x0x1x1x2x1x1x1x0x1xNCDHWxFP32xF",
         LAYER " -_ 3 --in_d 6 --fil_d 1 --conv_stride_d 2 -F 1"});
    ASSERT_EACH(assert_refused, {"8-10-12-3x3-4-8-10-0x0-1x1-1x1-0-NCHW-FP32-F", "has 15 numbers"},
                {"8-10-12-3x3-4-8-10-2-0x0-1x1-1x1", "has 15 numbers"},
                {"8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-FP8-F", "at \"FP8-F\""},
                {"8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-FP16-F_ciFP8", "at \"_ciFP8\""});
}

#define TEST_SIZES " --input 2 8 10 12 --weights 4 8 3 3 --pads_strides_dilations 0 0 1 1 1 1"

static void test_commands_are_read(void **state) {
    (void)state;
    ASSERT_EACH(
        assert_means, {"test_conv2d --float" TEST_SIZES, LAYER},
        {"COMMAND $<TARGET_FILE:test_conv2d> --half --verbose" TEST_SIZES
         " --disable-forward --in_layout NHWC",
         LAYER " -F 6 --dtype f16 -I NHWC"},
        {"bin/test_conv2d --cmode trans --pmode default --group-count 2 --input 2 8 10 12 --weights 8 2 3 3 "
         "--pads_strides_dilations 1 0 2 2 1 1 --trans_output_pads 1 0; test_conv2d --int8" TEST_SIZES,
         LAYER " -m trans -g 2 -p 1 -u 2 -v 2 -Y 1\n" LAYER " --dtype i8 -F 1"},
        {"test_conv3d --batch_size 2 --input_channels 8 --output_channels 4 --spatial_dim_elements 6 10 12 "
         "--filter_dims 3 3 3 --pads_strides_dilations 0 0 0 1 1 1 1 1 1 --pmode same",
         LAYER " -_ 3 --in_d 6 -z same"});
    ASSERT_EACH(assert_refused,
                {"test_conv2d --input 2 8 10 12 --weights 4 8 3 3",
                 "--pads_strides_dilations has 0 numbers, but must have 6"},
                {"test_conv2d" TEST_SIZES " --group-count 2",
                 "--input has 8 channels, but --weights with a --group-count of 2 take 16"},
                {"test_conv2d" TEST_SIZES " --fil_layout CHWN", "--fil_layout \"CHWN\" is not supported"});
}

/* ---- cuDNN ---- */

#define CALLED(function) "I! CuDNN (v91900 56) function cudnn" function "() called:\n"
#define VALUE(name, value) "i!         " name ": type=int; val=" value ";\n"
#define HEAD(name, type) "i!     " name ": type=" type ":\n"
#define TENSOR(name, type, sizes, strides) \
    HEAD(name, "cudnnTensorDescriptor_t") \
    VALUE("dataType", "CUDNN_DATA_" type " (0)") VALUE("dimA", sizes) VALUE("strideA", strides)
#define X(name) TENSOR(name, "FLOAT", "[2,8,10,12]", "[960,1,96,8]")
#define Y(name) TENSOR(name, "FLOAT", "[2,4,8,10]", "[320,1,40,4]")
#define W(name) \
    HEAD(name, "cudnnFilterDescriptor_t") \
    VALUE("dataType", "CUDNN_DATA_FLOAT (0)") \
    VALUE("dimA", "[4,4,3,3]") VALUE("format", "CUDNN_TENSOR_NHWC (1)")
#define GEOMETRY \
    HEAD("convDesc", "cudnnConvolutionDescriptor_t") \
    VALUE("mode", "CUDNN_CROSS_CORRELATION (1)") \
    VALUE("dataType", "CUDNN_DATA_DOUBLE (1)") \
    VALUE("padA", "[0,0]") VALUE("strideA", "[1,1]") VALUE("dilationA", "[1,1]") VALUE("groupCount", "2")
#define END "i! Time: 2027-01-01T11:07:01.156221 (0d+0h+0m+0s since start)\ni! Process=1; Thread=1.\n\n"
#define LEGACY_FORWARD \
    CALLED("ConvolutionForward") X("xDesc") W("wDesc") GEOMETRY VALUE("beta", "0.000000") Y("yDesc") END
#define OPERATION(pass) \
    HEAD("operation", "CUDNN_BACKEND_OPERATION_CONVOLUTION_" pass "_DESCRIPTOR") \
    TENSOR("xDesc", "HALF", "[2,8,10,12]", "[960,120,12,1]") \
    TENSOR("dwDesc", "HALF", "[4,8,3,3]", "[72,9,3,1]") \
    HEAD("convDesc", "CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR") \
    VALUE("upperPadA", "[1,0]") \
    VALUE("lowerPadA", "[0,0]") \
    VALUE("strideA", "[1,1]") \
    VALUE("dilationA", "[1,1]") TENSOR("dyDesc", "HALF", "[2,4,9,10]", "[360,90,10,1]")
#define POINTWISE \
    HEAD("operation", "CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR") \
    TENSOR("xDesc", "FLOAT", "[1,4,1,1]", "[4,1,1,1]")

static void cudnns_calls_are_read_from_both_of_its_apis(void **state) {
    (void)state;
    ASSERT_EACH(
        assert_means,
        {CALLED("FindConvolutionForwardAlgorithm") X("srcDesc") W("filterDesc") GEOMETRY Y("destDesc")
             END LEGACY_FORWARD CALLED("ConvolutionForward") VALUE("status", "CUDNN_STATUS_SUCCESS (0)")
                 END LEGACY_FORWARD,
         LAYER NHWC " -g 2 -F 1 --calls 2"},
        {CALLED("ConvolutionBackwardData") W("wDesc")
             Y("dyDesc") "loss 0.25\n" GEOMETRY VALUE("beta", "1.000000") X("dxDesc"),
         LAYER NHWC " -g 2 -F 2 --residual 1"},
        {CALLED("ConvolutionBiasActivationForward") X("xDesc") W("wDesc") GEOMETRY VALUE("alpha2", "0.0")
             TENSOR("zDesc", "HALF", "[1]", "[1]") TENSOR("biasDesc", "FLOAT", "[1,4,1,1]", "[4,1,1,1]")
                 HEAD("activationDesc", "cudnnActivationDescriptor_t")
                     VALUE("mode", "CUDNN_ACTIVATION_RELU (1)") Y("yDesc") END,
         LAYER NHWC " -g 2 -F 1 -b 1 --activation relu"},
        {CALLED("BackendFinalize") OPERATION("BACKWARD_FILTER") END CALLED("BackendExecute") OPERATION(
             "BACKWARD_FILTER") POINTWISE END CALLED("BackendExecute") OPERATION("BACKWARD_FILTER") END,
         LAYER " --dtype f16 --pad_end_h 1 -F 4 --calls 2"},
        {LEGACY_FORWARD CALLED("BackendExecute") OPERATION("FORWARD") END,
         LAYER NHWC " -g 2 -F 1\n" LAYER " --dtype f16 --pad_end_h 1 -F 1 --calls 0"});
    ASSERT_EACH(assert_refused,
                {"\n" CALLED("ConvolutionForward") X("xDesc") W("wDesc") GEOMETRY,
                 "log:2: cuDNN's call lacks the dataType or a fitting dimA of y"},
                {CALLED("ConvolutionForward") TENSOR("xDesc", "INT8x4", "[2,8,10,12]", "[1,1,1,1]") END,
                 "CUDNN_DATA_INT8x4 is not supported"},
                {CALLED("ConvolutionForward") X("xDesc") W("wDesc") GEOMETRY X("yDesc") END,
                 "do not fit each other"});
}

/* ---- Together ---- */

#define KEY "8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-FP32-F"

static void what_stands_before_a_key_or_a_command_does_not_matter(void **state) {
    (void)state;
    ASSERT_EACH(assert_means, {"gfx90a68.HIP.fdb.txt:12:" KEY "=Solver:0.1", LAYER " -F 1"},
                {"perf,cpu,jit,\"a\",--conv --dir=BWD_D --dt=f16 "
                 "ic8ih10iw12oc4kh3kw3,0.1\nperf,cpu,jit,,--deconv ic8ih10iw12oc4kh3kw3,0.1\n"
                 "perf,cpu,jit,,--ip mb2ic8ih10oc4,0.1\n./benchdnn --matmul --batch=absent",
                 LAYER " -F 2 --dtype f16\n" LAYER " -m trans -F 1 -b 1"});
}

static void noise_that_resembles_a_format_is_no_error(void **state) {
    (void)state;
    assert_means(KEY "\nMIOpen(HIP): Info2 [GetInvoker] for problem "
                     "8x10x12x3x3x4x8x10x2xNCHWxFP32x0x0x1x1x1x1x1xFxDefault\n"
                     "pytest test_conv2d.py --weights w.pt\nsaved ic3oc64kh7.pt\nexport onednn_verbose=1\n",
                 LAYER " -F 1");
}

static void a_slip_or_a_wrapped_line_is_never_passed_over(void **state) {
    (void)state;
    ASSERT_EACH(assert_refused, {"mb2icXih10oc4kh3", "from \"icXih10oc4kh3\" on"},
                {"mb2ih10kh3oh8", "lacks ic"}, {"alg:convolution_direct," SIZES ",0.02", "among columns"},
                {SIZES ",0.02", "among columns"},
                {"onednn_verbose;exec;cpu;convolution;jit;" SIZES, "split by commas"},
                {VERBOSE "con", "may have been cut"},
                {"--eltwise --dt=f16 2x3\nic8ih10oc4kh3", "put --conv before it"},
                {"8-10-12-3x3-4-8-10-2-0x0", "has 11 numbers"},
                {"8-10-12-3x3-4-18-10-2-0x0-1x1-1x1-0-NCHW-FP32-F",
                 "height is 18, which an input of 10 does not give"},
                {"test_conv2d --float --input 2 8 10 12", "--weights has 0 numbers"});
    write_text("log", "test_conv2d" TEST_SIZES "\n  --disable-backward-data --half\n");
    assert_mentions(convoy(1, "problems log")->err, "log:2: these flags belong to no command");
}

static void one_file_may_mix_them_all_with_other_output(void **state) {
    (void)state;
    assert_means(LAYER " -F 1\n" FORWARD(
                     "", SIZES) "python train.py --batch=32 --dir=out --dt=0.01 --weights best.pt\n"
                                "--batch=64\n--dt=0.01\ntest_conv2d PASSED 2027-01-01-11-07-01-156 on "
                                "3x224x224\n--conv --dir=FWD_I ic8ih10iw12oc4kh3kw3\n"
                                "8-10-12-3x3-4-8-10-2-0x0-1x1-1x1-0-NCHW-FP32-F\ntest_conv2d" TEST_SIZES
                                "\n" LEGACY_FORWARD,
                 LAYER " -F 1 --calls 4\n" LAYER " -F 6\n" LAYER NHWC " -g 2 -F 1");
}

static void overrides_apply_to_every_format(void **state) {
    (void)state;
    write_text("log",
               LEGACY_FORWARD "g2ic8ih10iw12oc4kh3kw3\n4-8-10-3x3-8-10-12-2-0x0-1x1-1x1-0-NCHW-FP16-B_g2\n");
    const struct result *result =
        convoy(0, "problems --json --layout nchw --dtype bf16 --batch 7 --pass backward-data log");
    assert_int_equal(problem_count(result), 1);
    assert_json(result, "problems/0/x", "[7,8,10,12]");
    assert_json(result, "problems/0/dtype", "\"bf16\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(verbose_lines_of_every_release_are_read),
        SANDBOXED(the_size_of_y_gives_the_padding_at_the_end),
        SANDBOXED(post_ops_become_the_epilogue_as_far_as_they_fit),
        SANDBOXED(only_what_runs_counts_as_a_call),
        SANDBOXED(a_damaged_verbose_line_is_reported),
        SANDBOXED(a_descriptor_may_leave_much_out),
        SANDBOXED(options_last_and_their_lists_multiply),
        SANDBOXED(a_bad_descriptor_or_option_is_reported),
        SANDBOXED(a_short_file_cannot_stand_for_endless_work),
        SANDBOXED(a_key_of_a_backward_pass_goes_from_y_to_x),
        SANDBOXED(test_commands_are_read),
        SANDBOXED(cudnns_calls_are_read_from_both_of_its_apis),
        SANDBOXED(what_stands_before_a_key_or_a_command_does_not_matter),
        SANDBOXED(noise_that_resembles_a_format_is_no_error),
        SANDBOXED(a_slip_or_a_wrapped_line_is_never_passed_over),
        SANDBOXED(one_file_may_mix_them_all_with_other_output),
        SANDBOXED(overrides_apply_to_every_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
