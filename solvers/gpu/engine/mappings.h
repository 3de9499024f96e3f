/* A problem's inputs as TMA reads them. */
#ifndef CONVOY_SOLVERS_GPU_ENGINE_MAPPINGS_H
#define CONVOY_SOLVERS_GPU_ENGINE_MAPPINGS_H

#include "context/gpu/tensor_map.h"
#include "solvers/gpu/engine/walk.h"

/* Null, or why x and y cannot be mapped where they are inputs. A walk must suit the problem. */
const char *images_unmappable(const struct problem *problem);

/* Whether its channels are in runs, and its taps make one axis. */
bool filter_is_mappable(const struct problem *problem);

/* Of the source or, in a filter gradient, of the target. Its pixels are the rows of the walk, and the middle
 * axes of the source's also give the taps. */
struct gpu_mapping image_mapping(const struct problem *problem, enum tensor tensor, int lines);

/* Its axes are the channels of x, the taps, the channels of y, along which a box lies, and the groups. */
struct gpu_mapping filter_mapping(const struct problem *problem, int lines);

#endif
