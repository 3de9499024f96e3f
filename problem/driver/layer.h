/* What the flags of one command mean: from their values to a checked layer. */
#ifndef CONVOY_PROBLEM_DRIVER_LAYER_H
#define CONVOY_PROBLEM_DRIVER_LAYER_H

#include "problem/driver/flags.h"

struct driver_values {
    int64_t of[FIELDS]; /* for FIELD_STRIDES, how many there are */
    bool given[FIELDS];
    int64_t strides[TENSORS][2 + AXES];
    double leaky_slope;
    bool from_logger; /* MIOpen's logger wrote the command */
    bool asks_for_help;
};

/* Those of a command without flags. */
struct driver_values driver_default_values(void);

/* Flags of an axis that the layer lacks, and output padding without a transpose, may hold any number. */
bool driver_field_is_used(const struct driver_values *values, int field);

/* Gives the layer in one pass, with every byte defined, no zero that stands for 1, no strides where a layout
 * says the same, and only the parts of the epilogue that the pass takes. It has yet to pass
 * problem_from_public, but whatever one flag is to blame for is caught here, and the error names the flag. */
convoy_status driver_layer(const struct driver_values *values, enum convoy_pass pass, convoy_problem *layer);

/* Puts a layout in the place of strides that say the same, since frameworks give strides and people name
 * layouts. A tensor that has both layouts takes that of the others. */
void layer_name_layouts(convoy_problem *layer);

/* The extents of one of the caller's tensors, in channels-first axis order. */
struct shape {
    int rank;
    int64_t extent[2 + AXES];
};

/* Of rank 0, with the error text set, if the layer is not valid. */
struct shape layer_shape(const convoy_problem *layer, enum tensor tensor);

#endif
