/* An ONNX file, on the way to its convolutions. */
#ifndef CONVOY_CLI_ONNX_FILE_H
#define CONVOY_CLI_ONNX_FILE_H

#include <convoy.h>

#include "onnx/model.h"

/* It starts from zeros. */
struct onnx_file {
    struct onnx_model model;
    struct onnx_value **inputs; /* that a caller must give */
    int input_count;
    int64_t blank_bytes;
};

/* Values get the types and the shapes that it declares. The error does not name the path. */
convoy_status onnx_file_read(const char *path, struct onnx_file *file);

/* Makes a constant of zeros of a value, for weights whose elements do not matter. */
convoy_status onnx_file_blank(struct onnx_file *file, struct onnx_value *value);

#endif
