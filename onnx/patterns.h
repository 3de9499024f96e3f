/* Finds the operators that exporters take apart for older opsets, and puts them together again. */
#ifndef CONVOY_ONNX_PATTERNS_H
#define CONVOY_ONNX_PATTERNS_H

#include "onnx/model.h"

/* The last node of each pattern becomes the operator, and the others become its parts. The model is linked.
 */
void onnx_join_patterns(struct onnx_model *model);

#endif
