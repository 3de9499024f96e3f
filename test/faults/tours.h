/* Tours of the public calls, made as a careful caller makes them, under a planted fault. A tour fails the
 * test if a result is wrong, if a call fails that no fault has struck, or if an error has no text. */
#ifndef CONVOY_TEST_FAULTS_TOURS_H
#define CONVOY_TEST_FAULTS_TOURS_H

#include "test/faults/injector.h"
#include "test/gpu/scene.h"

enum { TOUR_DEVICES = 3 };

struct setting {
    const char *devices[TOUR_DEVICES]; /* up to the first null; only a group has more than one */
    struct scene *scene;               /* on the first device */
    enum fault_kind kind;
};

typedef void (*tour)(const struct setting *setting);

/* Plans with a constant filter, packs, and runs. */
void tour_plan(const struct setting *setting);

void tour_convolve(const struct setting *setting);

/* Takes the layer's pass, which is the forward or the filter pass. */
void tour_group(const struct setting *setting);

void tour_ranks(const struct setting *setting);

/* Has a graph of its own, with every kind of step that the device takes. Replaces a constant, plans, and
 * runs. */
void tour_graph(const struct setting *setting);

#endif
