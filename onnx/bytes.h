/* Which of a model's 8-bit layers are worth taking from ONNX Runtime. */
#ifndef CONVOY_ONNX_BYTES_H
#define CONVOY_ONNX_BYTES_H

#include <convoy.h>

#include "onnx/model.h"

/* Gives a reason to those that are to be left: to none for CONVOY_ON, to all for CONVOY_OFF, and by default
 * to those that the runtime computes faster. */
void onnx_leave_bytes(struct onnx_model *model, enum convoy_switch takes);

#endif
