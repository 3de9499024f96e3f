/* The measurements as JSON. bench/report/ adds the figures that follow from them. */
#ifndef CONVOY_BENCH_DOCUMENT_H
#define CONVOY_BENCH_DOCUMENT_H

#include "bench/comparison.h"
#include "frontend/workload.h"

struct document {
    cJSON *root;
    int series_count;
    cJSON *workloads[MAX_SERIES];
    cJSON *layers[MAX_SERIES]; /* of the last workload */
};

/* Says what is compared, where and how, and measures the machine's limits for each series. */
struct document document_create(const struct comparison *comparison);

void document_add_workload(struct document *document, const char *name);
void document_add_layer(struct document *document, const char *label, const struct workload_entry *entry,
                        const struct layer_result *result);

#endif
