/* Brings a file's model to the form in which ONNX Runtime would show it to the provider, with every shape
 * known that can be. */
#ifndef CONVOY_CLI_ONNX_PREPARE_H
#define CONVOY_CLI_ONNX_PREPARE_H

#include "cli/onnx/file.h"
#include "cli/onnx/shapes.h"

/* It ends linked. */
convoy_status onnx_prepare(convoy_context *context, struct given_shapes *given, struct onnx_file *file);

#endif
