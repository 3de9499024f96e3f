/* The vocabulary of driver lines: MIOpenDriver's flags, and Convoy's own for what those cannot say. */
#ifndef CONVOY_PROBLEM_DRIVER_FLAGS_H
#define CONVOY_PROBLEM_DRIVER_FLAGS_H

#include "problem/driver/words.h"
#include "problem/types.h"

/* What a flag sets. */
enum field {
    FIELD_BATCH,
    FIELD_IN_CHANNELS,
    FIELD_OUT_CHANNELS,
    FIELD_GROUPS,
    FIELD_RANK,
    FIELD_TRANSPOSED,
    FIELD_PASSES,
    FIELD_PAD_MODE,
    FIELD_BIAS,
    FIELD_MATH_TYPE,
    FIELD_DTYPE,
    FIELD_SCALE,
    FIELD_RESIDUAL,
    FIELD_W_ZERO,
    FIELD_ACTIVATION,
    FIELD_LEAKY_SLOPE,
    FIELD_CONSTANT_FILTER,
    FIELD_CALLS,
    /* One for each axis: add DEPTH, HEIGHT or WIDTH. */
    FIELD_IN_SIZE,
    FIELD_FILTER_SIZE = FIELD_IN_SIZE + AXES,
    FIELD_PAD = FIELD_FILTER_SIZE + AXES,
    FIELD_PAD_END = FIELD_PAD + AXES,
    FIELD_STRIDE = FIELD_PAD_END + AXES,
    FIELD_DILATION = FIELD_STRIDE + AXES,
    FIELD_OUTPUT_PADDING = FIELD_DILATION + AXES,
    /* One for each of the caller's tensors: add TENSOR_X, TENSOR_W or TENSOR_Y. */
    FIELD_LAYOUT = FIELD_OUTPUT_PADDING + AXES,
    FIELD_STRIDES = FIELD_LAYOUT + TENSORS,
    FIELD_TENSOR_DTYPE = FIELD_STRIDES + TENSORS, /* or add TYPED_BIAS */
    FIELDS = FIELD_TENSOR_DTYPE + TYPED_TENSORS
};

enum flag_kind {
    FLAG_NUMBER,
    FLAG_NAME,    /* one of `names` */
    FLAG_STRIDES, /* numbers split by commas */
    FLAG_SLOPE,   /* a real number */
    FLAG_REFUSED, /* asks for `feature`, unless its value is `fallback` */
    FLAG_HELP,    /* has no value, and nothing is run */
    /* These say how MIOpenDriver runs. Their values are checked only to catch a slip for another flag. */
    FLAG_SETTING, /* a whole number from 0 to `most` */
    FLAG_PATH,    /* anything but a whole number */
    FLAG_IGNORED  /* anything */
};

enum pad_mode { PAD_DEFAULT, PAD_SAME, PAD_VALID };
enum math_type { MATH_DEFAULT = -1, MATH_ALLOW_TF32, MATH_FORBID_TF32 };

/* CHWN, beside the values of enum convoy_layout. It is read as strides. */
enum { LAYOUT_BATCH_LAST = CONVOY_STRIDED + 1 };

struct driver_flag {
    const char *name; /* after two dashes */
    char letter;      /* after one dash; 0 if there is none */
    enum flag_kind kind;
    int64_t fallback; /* the value if the flag is absent */
    int64_t least, most;
    const struct name *names;
    const char *feature;
    const char *older_name; /* in early releases of MIOpen */
};

/* Indexed by field. The flags that set no field follow. */
extern const struct driver_flag driver_flags[];

/* The first word of a command, by enum convoy_dtype. */
extern const struct name driver_operation_names[];

/* Whether a word names a convolution, be it of a type that is supported or not: conv, convfp16, convfp8... */
bool driver_is_convolution(struct driver_word word);

/* Whether a word names MIOpenDriver, by any path. */
bool driver_is_program(struct driver_word word);

/* The flag of a name without its dashes, or null. A long name matches in any case, and with - for _. */
const struct driver_flag *driver_flag_named(struct driver_word name);

/* A word taken as a flag. */
struct flag_word {
    struct driver_word spelling;    /* as typed, without the value */
    struct driver_word value;       /* empty unless it is attached, as in --flag=value or -n8 */
    const struct driver_flag *flag; /* null if there is no such flag */
};

/* Either number of dashes goes with either kind of name, since editors turn two into one long dash. */
struct flag_word flag_word_split(struct driver_word word);

/* "-n", or "--in_d" for a flag whose letter a shell would trip over. */
struct flag_spelling {
    char text[32];
};

struct flag_spelling driver_flag_spelling(int field);

#endif
