/* Runs a chain of steps strip by strip, so that what passes between them stays in a core's cache.
 *
 * An item is a band of one image's rows, and a worker takes it from the top. Each tensor between two steps is
 * a buffer of a few rows. Those that the next strip needs too move up, so only a band's first rows are ever
 * computed twice. A convolution runs the solver that find chose for the whole, planned anew for its strips.
 */
#ifndef CONVOY_GRAPH_STEPS_STRIPS_H
#define CONVOY_GRAPH_STEPS_STRIPS_H

#include "graph/steps/convolution.h"

enum { LONGEST_STRIP_CHAIN = 6, MOST_STRIP_PLANS = 12 };

/* One step of the chain, and its result. */
struct strip_link {
    bool is_kept;  /* the result goes to its own storage, since it is the last or is read elsewhere too */
    int64_t rows;  /* that its buffer has otherwise */
    size_t buffer; /* in a worker's scratch */
    size_t filter; /* in the shared scratch, where one that is not constant is packed */
    struct plan *plans[MOST_STRIP_PLANS]; /* of a convolution, for each height and padding that occurs */
};

struct strips {
    const struct graph_step *steps;
    int count;
    int64_t granule, height, bands; /* in rows of the last step; the first divides the others' starts */
    int workers;
    size_t shared_size, worker_size, solver_scratch; /* a worker's scratch starts with the last */
    double seconds;                                  /* an estimate */
    struct strip_link links[LONGEST_STRIP_CHAIN];
};

/* Whether a step can work on strips at all. */
bool strips_take(const struct graph_step *step);

/* Whether a step reads the result of the one before as a buffer of rows could give it. */
bool strips_link(const struct graph_step *before, const struct graph_step *step);

/* Whether each row of its x is read for just one row of its result, so that bands share none. */
bool strips_tile(const struct graph_step *step);

/* For steps that are linked. `kept` has a bit for each whose result is read elsewhere, and all after such a
 * one must tile. A strip touches about `bytes`. Gives null strips if the steps cannot be cut so. */
convoy_status strips_create(const struct context *context, const struct graph_step *steps, int count,
                            unsigned kept, int64_t bytes, struct strips **strips);

/* Null is fine. */
void strips_destroy(struct strips *strips);

static inline size_t strips_scratch_size(const struct strips *strips) {
    return strips->shared_size + (size_t)strips->workers * strips->worker_size;
}

void strips_run(const struct strips *strips, const struct sweep *sweep, void *scratch);

/* An estimate for a step that runs by itself. */
double step_seconds(const struct context *context, const struct graph_step *step);

#endif
