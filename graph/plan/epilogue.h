/* Folds constant scales and shifts into a convolution's epilogue. The filter is never scaled, so no weight
 * underflows, and a packed filter does not depend on what follows it. */
#ifndef CONVOY_GRAPH_PLAN_EPILOGUE_H
#define CONVOY_GRAPH_PLAN_EPILOGUE_H

#include "graph/plan/formula.h"

/* Has a convolution's formula go on with `* scale + shift`, where either may be absent. Returns false, and
 * changes nothing, unless both are constants that vary only with the channel and no NaN could move. */
bool epilogue_fold(struct planner *planner, struct formula *formula, struct array scale, struct array shift);

#endif
