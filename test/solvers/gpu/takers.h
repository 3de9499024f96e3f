/* Which tiles a device must take, so that no test of them passes by running none. */
#ifndef CONVOY_TEST_SOLVERS_GPU_TAKERS_H
#define CONVOY_TEST_SOLVERS_GPU_TAKERS_H

#include "solvers/gpu/engine/tile.h"

/* For a layer that fills the tile. Fails the test if the tile declines on a device that should have it. */
bool tile_takes(const char *solver, const struct configuration *tile, const convoy_problem *layer);

#endif
