/* What the solvers share that correlate by fast Fourier transforms.
 *
 * The outputs are cut into equal boxes. The inputs of a box, laid end to end, are one signal, and the filter
 * laid out alike is another, so one transform along a single axis serves any rank, stride and dilation. Two
 * boxes go together, as the real and the imaginary part.
 *
 * A transform mixes all its terms, but it is in f64, and its error has a proved bound. A result that is far
 * larger than that stands by its own size. Nearly all do, and the others are summed directly. */
#ifndef CONVOY_SOLVERS_CPU_FFT_BOXES_H
#define CONVOY_SOLVERS_CPU_FFT_BOXES_H

#include "solvers/cpu/engine/box.h"
#include "solvers/cpu/engine/common.h"

/* The bound of a result that stands. */
#define FFT_BOUND DIRECT_BOUND(512)

/* The first member of both solvers' plans. An item has some boxes, some groups and some of their outputs. */
struct fft_plan {
    struct plan base;
    struct fft fft;
    double *roots;
    int64_t outputs[AXES], counts[AXES]; /* of a box, and of the boxes in an image */
    int64_t steps[AXES];                 /* from input to input in a signal */
    int64_t boxes;                       /* of the whole batch */
    int64_t plane;                       /* the floats from one channel of a stage to the next */
    int64_t item_groups, item_outputs;
};

/* Why a problem is not one for them in a pass, or null. */
const char *fft_unsuited(const struct context *context, const struct problem *problem, enum convoy_pass pass);

/* Starts a plan of so many bytes, and chooses its boxes. An item has the groups that share lines of the
 * cache, and all their outputs. */
convoy_status fft_start(const struct request *request, size_t bytes, const struct plan_functions *functions,
                        struct plan **result);

/* A plan's `load` and `unload`. */
convoy_status fft_load(struct plan *base, const struct context *context);
void fft_unload(struct plan *plan);

/* The scratch that a worker should keep within. */
size_t fft_scratch_wanted(const struct request *request);

/* The channels of an item. */
struct fft_channels {
    struct range groups, outputs;
};

int64_t fft_channel_blocks(const struct fft_plan *plan);
struct fft_channels fft_channels_at(const struct fft_plan *plan, int64_t block);

/* Halves the larger side of those blocks, unless both are 1. */
bool fft_narrow(struct fft_plan *plan);

/* A box: its first output, and how many exist along each axis. */
struct fft_box {
    struct pixel first;
    int64_t outputs[AXES];
};

struct fft_box fft_box_at(const struct fft_plan *plan, int64_t number);

/* A box's lines of outputs, and where the first input of each lies in a signal. */
static inline int64_t fft_line_count(struct fft_box box) { return box.outputs[DEPTH] * box.outputs[HEIGHT]; }
int64_t fft_line_at(const struct fft_plan *plan, struct fft_box box, int64_t line);

/* How far a tap's input lies from the first tap's. */
int64_t fft_tap_offset(const struct fft_plan *plan, int64_t tap);

/* Fills a plane of the stage for each input channel of some groups. */
void fft_stage_inputs(const struct fft_plan *plan, const void *x, struct fft_box box, struct range groups,
                      float *stage);

/* What moves between y and a plane for each of some channels, where an output lies at its first input. The
 * tensor is to be given from the box's image on. */
struct box fft_output_box(const struct fft_plan *plan, struct fft_box box, struct fft_channels channels);

/* For the inverse of a sum of so many products of spectra, given the sum of the products of their norms. */
struct fft_trust fft_trust_of(const struct fft_plan *plan, int64_t products, double norms);

/* The cycles of a transform either way, of a product of two spectra, and of staging one plane. */
double fft_transform_cycles(const struct fft_plan *plan);
double fft_product_cycles(const struct fft_plan *plan);
double fft_staging_cycles(const struct fft_plan *plan, enum tensor tensor);

#endif
