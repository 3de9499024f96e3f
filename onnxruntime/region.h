/* A region that the runtime has fused into one node, and how that is computed. */
#ifndef CONVOY_ONNXRUNTIME_REGION_H
#define CONVOY_ONNXRUNTIME_REGION_H

#include "onnxruntime/session.h"

/* It keeps nothing of the graph or the node. Destroy whatever is found in `info`, even after a failure. */
ort_status *region_create(struct session *session, const struct ort_graph *graph,
                          const struct ort_node *fused, struct ort_compute_info **info);

/* Null is fine. */
void region_destroy(struct ort_compute_info *info);

#endif
