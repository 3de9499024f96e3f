/* Fails a tour's first operation, then its second, and so on until none is left: each one alone, and then
 * each with all that follow. No tour may leave memory, a file or anything on a device behind. */
#ifndef CONVOY_TEST_FAULTS_SWEEP_H
#define CONVOY_TEST_FAULTS_SWEEP_H

#include "test/faults/tours.h"

struct sweep {
    tour tour;
    enum fault_kind kind;
    convoy_problem layer;
    const char *devices[TOUR_DEVICES];
    const char *forget; /* a file or folder of the sandbox to remove before each tour, or null */
};

#define SWEEP(...) sweep_run(&(struct sweep){__VA_ARGS__})
void sweep_run(const struct sweep *sweep);

/* small_layer() cut down, since it is run thousands of times. */
convoy_problem tiny_layer(enum convoy_pass pass);

#endif
