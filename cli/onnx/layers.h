/* The layers that the execution provider would plan for an ONNX file, with their layouts and epilogues. */
#ifndef CONVOY_CLI_ONNX_LAYERS_H
#define CONVOY_CLI_ONNX_LAYERS_H

#include "cli/onnx/shapes.h"
#include "frontend/workload.h"

bool is_onnx_path(const char *path);

/* As workload_read_file. */
convoy_status workload_read_onnx(struct workload *workload, const char *path, struct given_shapes *given);

#endif
