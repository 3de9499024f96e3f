#include "problem/driver/flags.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "problem/activation.h"

#define LARGEST (INT64_C(1) << 48)

const struct name driver_operation_names[] = {{"conv", CONVOY_F32},       {"convfp16", CONVOY_F16},
                                              {"convbfp16", CONVOY_BF16}, {"convint8", CONVOY_I8},
                                              {"convfp32", CONVOY_F32},   {NULL, 0}};

static const struct name modes[] = {{"conv", false}, {"trans", true}, {NULL, 0}};
static const struct name pad_modes[] = {
    {"default", PAD_DEFAULT}, {"same", PAD_SAME}, {"valid", PAD_VALID}, {NULL, 0}};
static const struct name layouts[] = {{"NCHW", CONVOY_CHANNELS_FIRST},  {"NHWC", CONVOY_CHANNELS_LAST},
                                      {"NCDHW", CONVOY_CHANNELS_FIRST}, {"NDHWC", CONVOY_CHANNELS_LAST},
                                      {"CHWN", LAYOUT_BATCH_LAST},      {NULL, 0}};

const struct driver_flag driver_flags[] = {
    [FIELD_BATCH] = {"batchsize", 'n', .fallback = 100, .most = LARGEST},
    [FIELD_IN_CHANNELS] = {"in_channels", 'c', .fallback = 3, .least = 1, .most = LARGEST},
    [FIELD_OUT_CHANNELS] = {"out_channels", 'k', .fallback = 32, .least = 1, .most = LARGEST},
    [FIELD_GROUPS] = {"group_count", 'g', .fallback = 1, .least = -LARGEST, .most = LARGEST},
    [FIELD_RANK] = {"spatial_dim", '_', .fallback = 2, .least = 1, .most = AXES},
    [FIELD_TRANSPOSED] = {"mode", 'm', FLAG_NAME, .names = modes},
    [FIELD_PASSES] = {"forw", 'F', .most = 7},
    [FIELD_PAD_MODE] = {"pad_mode", 'z', FLAG_NAME, .names = pad_modes},
    [FIELD_BIAS] = {"bias", 'b', .least = -LARGEST, .most = LARGEST},
    [FIELD_MATH_TYPE] = {"math_type", 'M', .fallback = MATH_DEFAULT, .least = MATH_DEFAULT,
                         .most = MATH_FORBID_TF32},
    [FIELD_DTYPE] = {"dtype", 0, FLAG_NAME, .names = dtype_names},
    [FIELD_SCALE] = {"scale", 0, .most = 1},
    [FIELD_RESIDUAL] = {"residual", 0, .most = 1},
    [FIELD_W_ZERO] = {"fil_zero", 0, .most = 1},
    [FIELD_ACTIVATION] = {"activation", 0, FLAG_NAME, .names = activation_names},
    [FIELD_LEAKY_SLOPE] = {"leaky_slope", .kind = FLAG_SLOPE},
    [FIELD_CONSTANT_FILTER] = {"constant_filter", 0, .most = 1},
    [FIELD_CALLS] = {"calls", 0, .fallback = 1, .most = LARGEST},

    [FIELD_IN_SIZE + DEPTH] = {"in_d", '!', .fallback = 32, .least = 1, .most = LARGEST},
    [FIELD_IN_SIZE + HEIGHT] = {"in_h", 'H', .fallback = 32, .least = 1, .most = LARGEST},
    [FIELD_IN_SIZE + WIDTH] = {"in_w", 'W', .fallback = 32, .least = 1, .most = LARGEST},
    [FIELD_FILTER_SIZE + DEPTH] = {"fil_d", '@', .fallback = 3, .least = 1, .most = LARGEST},
    [FIELD_FILTER_SIZE + HEIGHT] = {"fil_h", 'y', .fallback = 3, .least = 1, .most = LARGEST},
    [FIELD_FILTER_SIZE + WIDTH] = {"fil_w", 'x', .fallback = 3, .least = 1, .most = LARGEST},
    [FIELD_PAD + DEPTH] = {"pad_d", '$', .most = LARGEST},
    [FIELD_PAD + HEIGHT] = {"pad_h", 'p', .most = LARGEST},
    [FIELD_PAD + WIDTH] = {"pad_w", 'q', .most = LARGEST},
    [FIELD_PAD_END + DEPTH] = {"pad_end_d", 0, .most = LARGEST},
    [FIELD_PAD_END + HEIGHT] = {"pad_end_h", 0, .most = LARGEST},
    [FIELD_PAD_END + WIDTH] = {"pad_end_w", 0, .most = LARGEST},
    [FIELD_STRIDE + DEPTH] = {"conv_stride_d", '#', .fallback = 1, .least = 1, .most = LARGEST},
    [FIELD_STRIDE + HEIGHT] = {"conv_stride_h", 'u', .fallback = 1, .least = 1, .most = LARGEST,
                               .older_name = "conv_stride_0"},
    [FIELD_STRIDE + WIDTH] = {"conv_stride_w", 'v', .fallback = 1, .least = 1, .most = LARGEST,
                              .older_name = "conv_stride_1"},
    [FIELD_DILATION + DEPTH] = {"dilation_d", '^', .fallback = 1, .least = 1, .most = LARGEST},
    [FIELD_DILATION + HEIGHT] = {"dilation_h", 'l', .fallback = 1, .least = 1, .most = LARGEST},
    [FIELD_DILATION + WIDTH] = {"dilation_w", 'j', .fallback = 1, .least = 1, .most = LARGEST},
    [FIELD_OUTPUT_PADDING + DEPTH] = {"trans_output_pad_d", '%', .most = LARGEST},
    [FIELD_OUTPUT_PADDING + HEIGHT] = {"trans_output_pad_h", 'Y', .most = LARGEST},
    [FIELD_OUTPUT_PADDING + WIDTH] = {"trans_output_pad_w", 'X', .most = LARGEST},

    [FIELD_LAYOUT + TENSOR_X] = {"in_layout", 'I', FLAG_NAME, .names = layouts},
    [FIELD_LAYOUT + TENSOR_W] = {"fil_layout", 'f', FLAG_NAME, .names = layouts},
    [FIELD_LAYOUT + TENSOR_Y] = {"out_layout", 'O', FLAG_NAME, .names = layouts},
    [FIELD_STRIDES + TENSOR_X] = {"in_strides", .kind = FLAG_STRIDES},
    [FIELD_STRIDES + TENSOR_W] = {"fil_strides", .kind = FLAG_STRIDES},
    [FIELD_STRIDES + TENSOR_Y] = {"out_strides", .kind = FLAG_STRIDES},
    [FIELD_TENSOR_DTYPE + TENSOR_X] = {"in_dtype", 0, FLAG_NAME, .names = dtype_names},
    [FIELD_TENSOR_DTYPE + TENSOR_W] = {"fil_dtype", 0, FLAG_NAME, .names = dtype_names},
    [FIELD_TENSOR_DTYPE + TENSOR_Y] = {"out_dtype", 0, FLAG_NAME, .names = dtype_names},
    [FIELD_TENSOR_DTYPE + TYPED_BIAS] = {"bias_dtype", 0, FLAG_NAME, .names = dtype_names},

    [FIELDS] = {"time", 't', FLAG_SETTING, .most = 1},
    {"wall", 'w', FLAG_SETTING, .most = 2},
    {"iter", 'i', FLAG_SETTING, .most = INT32_MAX},
    {"verify", 'V', FLAG_SETTING, .most = 1},
    {"printconv", 'P', FLAG_SETTING, .most = 1},
    {"search", 's', FLAG_SETTING, .most = 1},
    {"dump_output", 'o', FLAG_SETTING, .most = 1},
    {"gpualloc", 'G', FLAG_SETTING, .most = 1},
    {"init_output_nan", 'N', FLAG_SETTING, .most = 1},
    {"tuning_policy", '&', FLAG_SETTING, .most = 5},
    {"gpubuffer_check", '~', FLAG_SETTING, .most = 2},
    {"use_hip_graph", 'J', FLAG_SETTING, .most = 1},
    {"use_hip_graph", 'Q', FLAG_SETTING, .most = 1}, /* its letter in some versions */
    {"verification_cache", 'C', .kind = FLAG_PATH},
    {"in_data", 'd', .kind = FLAG_PATH},
    {"weights", 'e', .kind = FLAG_PATH},
    {"in_bias", 'a', .kind = FLAG_PATH},
    {"dout_data", 'D', .kind = FLAG_PATH},
    {"solution", 'S', .kind = FLAG_IGNORED},
    {"pad_val", 'r', .kind = FLAG_IGNORED},
    {"help", 'h', .kind = FLAG_HELP},
    {"help", '?', .kind = FLAG_HELP},

    {"tensor_vect", 'Z', FLAG_REFUSED, .fallback = 0, .feature = "vectorised tensors"},
    {"vector_length", 'L', FLAG_REFUSED, .fallback = 1, .feature = "vectorised tensors"},
    {"in_cast_type", 'U', FLAG_REFUSED, .fallback = -1, .feature = "casts"},
    {"wei_cast_type", 'R', FLAG_REFUSED, .fallback = -1, .feature = "casts"},
    {"out_cast_type", 'T', FLAG_REFUSED, .fallback = -1, .feature = "casts"},
};

static bool long_name_matches(struct driver_word word, const char *name) {
    for (int i = 0; i < word.length; i++)
        if ((word.text[i] == '-' ? '_' : tolower((unsigned char)word.text[i])) != name[i]) return false;
    return name[word.length] == '\0';
}

const struct driver_flag *driver_flag_named(struct driver_word name) {
    for (const struct driver_flag *flag = driver_flags; flag < driver_flags + COUNT_OF(driver_flags); flag++)
        if (name.length == 1 ? name.text[0] == flag->letter
                             : long_name_matches(name, flag->name) ||
                                   (flag->older_name && long_name_matches(name, flag->older_name)))
            return flag;
    return NULL;
}

struct flag_word flag_word_split(struct driver_word word) {
    if (!word_looks_like_flag(word)) return (struct flag_word){.spelling = word};
    const int dashes = word.text[1] == '-' ? 2 : 1;
    int end = dashes;
    while (end < word.length && word.text[end] != '=' &&
           !(end == 2 && dashes == 1 && isdigit((unsigned char)word.text[end])))
        end++;
    const int value = end < word.length && word.text[end] == '=' ? end + 1 : end;
    return (struct flag_word){
        {word.text, end, false},
        word_tail(word, value),
        driver_flag_named((struct driver_word){word.text + dashes, end - dashes, false})};
}

struct flag_spelling driver_flag_spelling(int field) {
    const struct driver_flag *flag = &driver_flags[field];
    struct flag_spelling spelling = {{'-', flag->letter}};
    if (!isalpha(flag->letter)) (void)snprintf(spelling.text, sizeof spelling.text, "--%s", flag->name);
    return spelling;
}

bool driver_is_convolution(struct driver_word word) {
    static const char *const families[] = {"convfp", "convbfp", "convint"};
    int64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (word_starts_with(word, families[i]))
            return word_to_integer(word_tail(word, (int)strlen(families[i])), &bits);
    return word_is(word, "conv");
}

bool driver_is_program(struct driver_word word) {
    return word_ends_with(word, "MIOpenDriver") || word_ends_with(word, "MIOpenDriver.exe") ||
           word_ends_with(word, "MIOpenDriver:");
}
