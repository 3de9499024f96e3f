/* What a run of the benchmark measured, and the figures that follow from it. */
#ifndef CONVOY_BENCH_REPORT_RESULTS_H
#define CONVOY_BENCH_REPORT_RESULTS_H

#include "bench/options.h"
#include "frontend/text.h"

/* A speed is the rival's time over the subject's, so above 1 the subject is ahead. */
enum side { SUBJECT, RIVAL, SIDES };

/* One pass of one distinct layer. */
struct layer_result {
    char label[256];
    enum convoy_pass pass;
    int64_t calls;
    bool is_depthwise;
    double flops;                               /* of one call, as a direct convolution */
    double bytes;                               /* of x, w and y */
    struct outcome outcomes[MAX_SERIES][SIDES]; /* with times scaled to the layer's own batch */
};

struct workload_result {
    char name[64];
    struct layer_result *layers;
    size_t layer_count; /* at least 1 */
};

struct series {
    int threads;
    double peak;      /* in FLOP/s on those threads */
    double bandwidth; /* in bytes read and written a second; on the CPU, 0 except in a sweep */
};

struct results {
    const struct options *options;
    char processor[128];
    const char *gpu; /* such as "cuda:0", and then there is one series; null on the CPU */
    char names[SIDES][32];
    const char *versions[SIDES];
    struct series series[MAX_SERIES];
    int series_count;
    struct workload_result *workloads;
    size_t workload_count;
    size_t failures;   /* lines and layers that are in no figure, being invalid, refused or wrong */
    char warning[160]; /* why the figures should be distrusted; usually empty */
};

void results_destroy(struct results *results);

/* What was run, such as "forward, f32, channels-last, filters packed beforehand". */
struct phrase results_describe(const struct results *results);

/* Where a series ran, such as "2 threads" or "cuda:0". */
struct phrase results_place(const struct results *results, int series);

/* NaN if the rival did not run. */
double layer_speed(const struct layer_result *layer, int series);

/* The least time that the arithmetic or the memory allows, as a share of a side's. NaN without a bandwidth.
 */
double roofline_share(const struct results *results, const struct layer_result *layer, int series,
                      enum side side);

/* One call of a layer, or the sum over a workload's calls. A sum leaves out the layers that the rival did not
 * run, unless that is all of them: then it has the subject's time alone. */
struct score {
    double seconds[SIDES], flops;
    double speed;             /* NaN if no layer has the pass and a rival */
    size_t largest_workspace; /* the subject's */
    int64_t unopposed;        /* layers that the rival did not run */
};

struct score layer_score(const struct layer_result *layer, int series);

/* A null workload stands for the geometric mean of those that have the pass, which has only a speed. */
struct score workload_score(const struct results *results, const struct workload_result *workload, int series,
                            int pass);

/* A summary has a row for each workload, and one for the mean if there are several. */
size_t summary_rows(const struct results *results);
const struct workload_result *summary_row(const struct results *results, size_t row);

/* The ratio of the two sides' sums over the depthwise calls of all workloads. NaN if there are none. */
double depthwise_speed(const struct results *results, int series);

/* The subject's gain from the last series' threads, over the first's, as a share of the rival's gain. */
double thread_gain_share(const struct results *results, const struct workload_result *workload, int pass);

struct worst {
    const struct workload_result *workload;
    const struct layer_result *layer;
};

/* The lowest speed among the layers whose calls take at least 1% of their workload on either side. Both
 * members are null if none does. */
struct worst worst_layer(const struct results *results, int series);

#endif
