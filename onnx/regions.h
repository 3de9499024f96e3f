/* Cuts a model into the regions that graphs take. Each has a convolution, and no path leaves it and comes
 * back. */
#ifndef CONVOY_ONNX_REGIONS_H
#define CONVOY_ONNX_REGIONS_H

#include <convoy.h>

#include "onnx/model.h"

/* Gives each node of a linked model its region, or else a reason. One that has a reason already is left. */
void onnx_cut_regions(convoy_context *context, struct onnx_model *model);

bool onnx_is_convolution(const struct onnx_node *node);

#endif
