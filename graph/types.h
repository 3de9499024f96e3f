/* Which operations give and read which types. All have the floating ones. */
#ifndef CONVOY_GRAPH_TYPES_H
#define CONVOY_GRAPH_TYPES_H

#include <convoy_graph.h>
#include <stdbool.h>

bool operation_gives(int32_t operation, int32_t type);

/* `types` has that of each input, or 0 for none. */
convoy_status types_check_inputs(const convoy_node *node, const int32_t *types);

#endif
