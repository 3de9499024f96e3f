/* The execution provider of one session, which claims regions of its model. */
#ifndef CONVOY_ONNXRUNTIME_PROVIDER_H
#define CONVOY_ONNXRUNTIME_PROVIDER_H

#include "onnxruntime/runtime.h"

ort_status *provider_create(const struct ort_options *options, const struct ort_logger *logger,
                            struct ort_ep **ep);
void provider_destroy(struct ort_ep *ep);

#endif
